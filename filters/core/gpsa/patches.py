"""A surface as evenly spaced, oriented patches."""

import numpy as np

from shapefilters.core.arrays import Indices, Points, normalised, sum_by
from shapefilters.core.backends.backend import Patches
from shapefilters.core.compute import helper, kernel
from shapefilters.core.mesh import Mesh
from shapefilters.core.search import Tree

_SAME_SIDE = 0.3  # The least cosine between the normals in one patch: a thin sheet keeps both its sides.
_TIE = 1e-11  # A split edge's middle is as near to both its ends. The first gets it, whatever the rounding.


@helper
def _bucket(i: int, j: int, k: int, count: int) -> int:
    return (i * 73856093 ^ j * 19349663 ^ k * 83492791) & (count - 1)


@kernel
def _claim(
    points: Points, normals: Points, order: Indices, alike: float, heads: Indices, owner: Indices
) -> None:
    """Give each point in turn to the nearest seed within a distance of 1, or else make it a seed."""
    seeds, chain, vertex, count = np.empty((len(points), 6)), np.empty_like(owner), np.empty_like(owner), 0
    for i in order:
        px, py, pz = points[i, 0], points[i, 1], points[i, 2]
        nx, ny, nz = normals[i, 0], normals[i, 1], normals[i, 2]
        # With cells of side 2, all that is in reach lies in eight of them.
        x, y, z = int(np.floor(px / 2 - 0.5)), int(np.floor(py / 2 - 0.5)), int(np.floor(pz / 2 - 0.5))
        least, nearest = 1.0, -1
        for cell in range(8):
            s = heads[_bucket(x + (cell >> 2), y + (cell >> 1 & 1), z + (cell & 1), len(heads))]
            while s >= 0:
                squared = (
                    (px - seeds[s, 0]) ** 2 + (py - seeds[s, 1]) ** 2 + (pz - seeds[s, 2]) ** 2 + _TIE * s
                )
                if squared < least and nx * seeds[s, 3] + ny * seeds[s, 4] + nz * seeds[s, 5] > alike:
                    least, nearest = squared, s
                s = chain[s]
        if nearest < 0:
            own = _bucket(int(np.floor(px / 2)), int(np.floor(py / 2)), int(np.floor(pz / 2)), len(heads))
            for axis in range(3):
                seeds[count, axis], seeds[count, 3 + axis] = points[i, axis], normals[i, axis]
            chain[count], heads[own], vertex[count], nearest = heads[own], count, i, count
            count += 1
        owner[i] = vertex[nearest]


def thinned(mesh: Mesh, spacing: float, *, alike: float = _SAME_SIDE) -> tuple[Indices, Indices]:
    """Vertices that lie `spacing` apart, or whose normals are not `alike`, and each vertex's nearest of them.

    The choice is the same in every pose.
    """
    count = len(mesh.vertices)
    order = np.argsort(-mesh.weights.astype(np.float32), kind="stable")  # Rounding must not decide ties.
    owner, heads = np.empty(count, np.int64), np.full(1 << (count // 4).bit_length(), -1)
    _claim(mesh.vertices / spacing, mesh.vertex_normals, order, float(alike), heads, owner)
    seeds = np.flatnonzero(owner == np.arange(count))
    return seeds, owner


def patches_of(mesh: Mesh, spacing: float) -> tuple[Indices, Patches, Patches]:
    """The vertices that stand for the patches, the patches there, and the same at their means."""
    seeds, owner = thinned(mesh, spacing)
    seeds = seeds[Tree(mesh.vertices[seeds]).order]
    values = np.column_stack([mesh.vertices, mesh.vertex_normals, np.ones(len(owner))])
    sums = sum_by(owner, values * (mesh.weights[:, None] + 1e-30), len(owner))[seeds]
    exact = Patches(mesh.vertices[seeds], mesh.vertex_normals[seeds], sums[:, 6].copy(), mesh.on_rim[seeds])
    return seeds, exact, exact._replace(points=sums[:, :3] / sums[:, 6:], normals=normalised(sums[:, 3:6]))
