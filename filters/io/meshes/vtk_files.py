"""VTK's own surfaces, `.vtp` and legacy `.vtk`. Its readers crash on a false count or index."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from shapefilters.core.arrays import Indices
from shapefilters.io import limits
from shapefilters.io.meshes.polygons import CUT_OFF, Polygons, checked_corners, with_strips

_DAMAGED = "it is damaged or cut off"
_COMPONENTS = 10_000  # Of one array. A tensor has nine.
_LEGACY_COUNTS = re.compile(
    rb"\n[ \t]*(?:points|vertices|lines|polygons|triangle_strips|cells|cell_types|point_data|cell_data)"
    rb"[ \t]+(\d{1,30})(?:[ \t]+(\d{1,30}))?",
    re.IGNORECASE,
)


@contextmanager
def _complaints_raised() -> Iterator[None]:
    """VTK reports a damaged file in its log alone, and returns what it has read so far."""
    from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow

    log, before = vtkStringOutputWindow(), vtkOutputWindow.GetInstance()
    vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
    vtkOutputWindow.SetInstance(log)
    try:
        yield
    finally:
        vtkOutputWindow.SetInstance(before)
    if log.GetOutput().strip():
        raise ValueError(_DAMAGED)


def _output(reader: Any, data: bytes) -> Any:
    from vtkmodules.util.numpy_support import numpy_to_vtk
    from vtkmodules.util.vtkConstants import VTK_CHAR

    characters = numpy_to_vtk(np.frombuffer(data.removeprefix(codecs.BOM_UTF8), np.int8), array_type=VTK_CHAR)
    reader.SetInputArray(characters)
    reader.ReadFromInputStringOn()
    with _complaints_raised():
        reader.Update()
    return reader.GetOutput()


def _cells(cells: Any, vertex_count: int) -> tuple[Indices, Indices]:
    from vtkmodules.util.numpy_support import vtk_to_numpy

    sizes = np.diff(vtk_to_numpy(cells.GetOffsetsArray())).astype(np.int64)
    corners = np.array(vtk_to_numpy(cells.GetConnectivityArray()))
    if (sizes < 0).any() or sizes.sum() != len(corners):
        raise ValueError(_DAMAGED)
    return sizes, checked_corners(corners, vertex_count)


def _polygons_of(data: Any) -> Polygons:
    """The polygons and strips of a VTK data set; of a volume mesh, its outside."""
    from vtkmodules.util.numpy_support import vtk_to_numpy

    if data is not None and data.IsA("vtkUnstructuredGrid") and data.GetNumberOfCells():
        from vtkmodules.vtkFiltersGeometry import vtkDataSetSurfaceFilter

        _cells(data.GetCells(), data.GetNumberOfPoints())
        outside = vtkDataSetSurfaceFilter()
        outside.SetInputData(data)
        with _complaints_raised():
            outside.Update()
        data = outside.GetOutput()
    if data is None or not data.IsA("vtkPolyData") or not data.GetNumberOfCells() * data.GetNumberOfPoints():
        raise ValueError("it holds no surface")
    vertices = np.array(vtk_to_numpy(data.GetPoints().GetData()), float)
    polygons = Polygons(vertices, *_cells(data.GetPolys(), len(vertices)))
    return with_strips(polygons, *_cells(data.GetStrips(), len(vertices)))


def read_vtp(data: bytes) -> Polygons:
    from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

    if b"<!ENTITY" in data.partition(b"<VTKFile")[0]:
        raise ValueError("it declares XML entities, which VTK never writes")
    if b"</VTKFile>" not in data[-200:]:
        raise ValueError(_DAMAGED)
    for things, count in re.findall(rb"NumberOf([A-Za-z]{1,20})\s*=\s*[\"']\s*(\d{1,30})", data):
        limit = _COMPONENTS if things == b"Components" else limits.FACES
        limits.require_at_most(int(count), limit, things.decode().lower())
    return _polygons_of(_output(vtkXMLPolyDataReader(), data))


def read_vtk(data: bytes) -> Polygons:
    from vtkmodules.vtkIOLegacy import vtkDataSetReader

    if not re.search(rb"# vtk DataFile Version \d\.\d+\s", data[:100]):
        raise ValueError("it does not start with '# vtk DataFile Version' and a number")
    if any(int(count or 0) > len(data) for counts in _LEGACY_COUNTS.findall(data) for count in counts):
        raise ValueError(CUT_OFF)
    return _polygons_of(_output(vtkDataSetReader(), data))
