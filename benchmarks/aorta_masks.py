"""Masks of aortic walls, as scanners and networks give them: turned, coarse, ragged, cut or broken."""

import nibabel
import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import cKDTree
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkImagingStencil import vtkImageStencilToImage, vtkPolyDataToImageStencil

from shapefilters.core.arrays import normalised
from shapefilters.core.transform import compose, transform
from tests.shapes import random_pose


class Mask:
    """The voxels inside a closed wall in mm, in a seeded pose. `aorta` tells where they lie along it."""

    def __init__(self, wall, aorta, voxel, seed):
        import pyvista

        pose, self.rng = random_pose(seed), np.random.default_rng(seed)
        wall, self.aorta = wall.transformed(pose), aorta.transformed(pose)
        self.voxel, corner = np.array(voxel, float), wall.vertices.min(axis=0) - 9
        shape = np.ceil((wall.vertices.max(axis=0) + 9 - corner) / voxel).astype(int)
        stencil, image = vtkPolyDataToImageStencil(), vtkImageStencilToImage()
        stencil.SetInputData(pyvista.PolyData.from_regular_faces(wall.vertices, wall.faces))
        stencil.SetOutputOrigin(*corner)
        stencil.SetOutputSpacing(*voxel)
        stencil.SetOutputWholeExtent(*np.column_stack([0 * shape, shape - 1]).ravel())
        image.SetInputConnection(stencil.GetOutputPort())
        image.Update()
        self.inside = vtk_to_numpy(image.GetOutput().GetPointData().GetScalars()).reshape(shape[::-1]).T > 0
        self.to_world = compose(np.diag(self.voxel), corner)

    def _drop(self, rule):
        """Empty the voxels for which a rule holds, of their points, positions and gaps from the trunk."""
        trunk, index = self.aorta.centerline.trunk, np.argwhere(self.inside)
        points, along = transform(self.to_world, index.astype(float)), np.arange(0, trunk.length)
        distances, nearest = cKDTree(trunk.point_at(along)).query(points)
        dropped = rule(points, along[nearest], distances - trunk.radius_at(along[nearest]))
        self.inside[tuple(index[dropped].T)] = False
        return self

    def cut(self, position, keep=1):
        """A flat, slanting cut through the trunk, which keeps what follows it, or at −1 what precedes it."""
        trunk = self.aorta.centerline.trunk
        normal = normalised(trunk.tangent_at(position) + 0.35 * normalised(self.rng.normal(size=3)))

        def beyond(points, positions, _):
            ahead = np.where(
                np.abs(positions - position) < 20,
                (points - trunk.point_at(position)) @ normal,
                positions - position,
            )
            return keep * ahead < 0

        return self._drop(beyond)

    def without(self, first, last):
        return self._drop(lambda _, positions, __: (positions > first) & (positions < last))

    def branchless(self):
        """Only stubs of a few millimetres stay."""
        return self._drop(lambda _, positions, gaps: (gaps > 4) & (np.abs(positions - self.aorta.apex) < 70))

    def ragged(self):
        """Rounded ends, and a wall that wanders by about half a voxel."""
        noise = gaussian_filter(self.rng.normal(size=self.inside.shape).astype("f4"), 1.2)
        blurred = gaussian_filter(self.inside.astype("f4"), 2 / self.voxel)
        self.inside = (blurred + 0.08 * noise / noise.std() > 0.5) & (blurred > 0.1)
        return self

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        to_ras = np.diag([-1.0, -1, 1, 1]) @ self.to_world
        nibabel.save(nibabel.Nifti1Image(self.inside.astype("u1"), to_ras), path)
