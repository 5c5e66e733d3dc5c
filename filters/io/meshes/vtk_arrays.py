"""Arrays as VTK's objects, and its marching cubes. VTK loads slowly, so it is imported where it is used."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shapefilters.core.arrays import Indices, Points
from shapefilters.core.mesh import Mesh


def poly_data(vertices: Points, sizes: Indices, corners: Indices) -> Any:
    """A `vtkPolyData` of polygons with so many corners each."""
    from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray
    from vtkmodules.vtkCommonCore import vtkPoints
    from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData

    points, cells, surface = vtkPoints(), vtkCellArray(), vtkPolyData()
    points.SetData(numpy_to_vtk(vertices, deep=True))
    cells.SetData(*(numpy_to_vtkIdTypeArray(part, deep=True) for part in (np.r_[0, sizes.cumsum()], corners)))
    surface.SetPoints(points)
    surface.SetPolys(cells)
    return surface


def isosurface(values: NDArray, level: float = 0.0) -> Mesh:
    """Where a 3D grid of values crosses a level, in grid steps. It faces the lower values."""
    from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
    from vtkmodules.vtkCommonDataModel import vtkImageData
    from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

    image, contour = vtkImageData(), vtkFlyingEdges3D()
    image.SetDimensions(values.shape)
    image.GetPointData().SetScalars(numpy_to_vtk(values.ravel("F"), deep=True))
    contour.SetInputData(image)
    contour.SetValue(0, level)
    contour.ComputeNormalsOff()
    contour.Update()
    found = contour.GetOutput()
    faces = np.array(vtk_to_numpy(found.GetPolys().GetConnectivityArray())).reshape(-1, 3)
    return Mesh(np.array(vtk_to_numpy(found.GetPoints().GetData()), float), faces)
