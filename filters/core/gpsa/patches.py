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
    chain = np.zeros(len(points), np.int64)
    for i in order:
        x, y, z = int(np.floor(points[i, 0])), int(np.floor(points[i, 1])), int(np.floor(points[i, 2]))
        least, owner[i] = 1.0, i
        for cell in range(27):
            seed = heads[_bucket(x + cell // 9 - 1, y + cell // 3 % 3 - 1, z + cell % 3 - 1, len(heads))]
            while seed >= 0:
                squared, cosine = _TIE * seed, 0.0
                for axis in range(3):
                    squared += (points[i, axis] - points[seed, axis]) ** 2
                    cosine += normals[i, axis] * normals[seed, axis]
                if squared < least and cosine > alike:
                    least, owner[i] = squared, seed
                seed = chain[seed]
        if owner[i] == i:
            own = _bucket(x, y, z, len(heads))
            chain[i], heads[own] = heads[own], i


def thinned(mesh: Mesh, spacing: float, *, alike: float = _SAME_SIDE) -> tuple[Indices, Indices]:
    """Vertices that lie `spacing` apart, or whose normals are not `alike`, and each vertex's nearest of them.

    The choice is the same in every pose.
    """
    count = len(mesh.vertices)
    order = np.argsort(-mesh.weights.astype(np.float32), kind="stable")  # Rounding must not decide ties.
    owner, heads = np.empty(count, np.int64), np.full(2 << count.bit_length(), -1)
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
