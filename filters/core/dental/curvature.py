"""A scan as evenly spaced patches, and how it curves around each.

Teeth curve sharply in every direction. What a trimmer or a program made (a floor, a wall, a ledge) is
straight in at least one. Gum and palate lie in between.
"""

from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Mask, Points, normalised
from shapefilters.core.dental.patches import gather_patches, turned_like
from shapefilters.core.icp.surface import Oriented, in_space_order
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.sampling import sample_surface

_PATCH_AREA = 1.5  # mm²
_MOST_PATCHES = 16_000
_SAMPLES_PER_PATCH = 8
_TOUCHING, _NEIGHBOURS = 7, 24  # The nearest patches: one ring, and those within about 3.5 mm.


@dataclass(frozen=True)
class Curvature:
    points: Points
    normals: Points
    neighbours: Indices  # (n, k), nearest first, starting with the patch itself.
    bending: Floats  # The RMS turn of the normals around each patch in the straightest direction, in radians.

    def smoothed(self, values: Floats | Mask) -> Floats:
        """The mean of a value over each patch's neighbours."""
        return values[self.neighbours].mean(axis=1)


def measure_curvature(mesh: Mesh) -> Curvature:
    """Divide a mesh into patches. They follow it into any pose."""
    from scipy.spatial import cKDTree

    count = int(np.clip(mesh.area / _PATCH_AREA, _NEIGHBOURS, _MOST_PATCHES))
    drawn = sample_surface(mesh, _SAMPLES_PER_PATCH * count)
    samples = in_space_order(Oriented(drawn.interpolate(mesh.vertices), mesh.face_normals[drawn.faces]))
    (points, facing), _ = gather_patches(samples, count)
    neighbours = cKDTree(points).query(points, min(_NEIGHBOURS, len(points)))[1]
    ring = turned_like(facing[neighbours[:, :_TOUCHING]], facing[:, None])
    normals = normalised(ring.sum(axis=1))  # Unsmoothed, noise would pass for curvature.
    around = normals[neighbours]
    least = np.linalg.eigvalsh(around.transpose(0, 2, 1) @ around)[:, 0]
    return Curvature(points, normals, neighbours, np.sqrt(least.clip(0) / neighbours.shape[1]))
