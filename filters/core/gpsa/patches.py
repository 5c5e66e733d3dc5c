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


@helper
def _cell(place: float) -> tuple[int, int, float]:
    """Along one axis: the cell of side 2, the step to the nearer one beside it, and its squared distance."""
    cell = np.floor(place / 2)
    within = place - 2 * cell
    return int(cell), 2 * (within >= 1) - 1, min(within, 2 - within) ** 2


@kernel
def _claim(
    points: Points, normals: Points, order: Indices, alike: float, heads: Indices, owner: Indices
) -> None:
    """Give each point in turn to the nearest seed within a distance of 1, or else make it a seed.

    `order` is each point's vertex.
    """
    seeds, chain, vertex, count = np.empty((len(points), 6)), np.empty_like(owner), np.empty_like(owner), 0
    for i in range(len(points)):
        px, py, pz = points[i, 0], points[i, 1], points[i, 2]
        nx, ny, nz = normals[i, 0], normals[i, 1], normals[i, 2]
        # With cells of side 2, all that is in reach lies in eight of them. The point's own comes first.
        (x, dx, gx), (y, dy, gy), (z, dz, gz) = _cell(px), _cell(py), _cell(pz)
        least, nearest = 1.0, -1
        for cell in range(8):
            a, b, c = cell >> 2, cell >> 1 & 1, cell & 1
            if a * gx + b * gy + c * gz > least:
                continue
            s = heads[_bucket(x + a * dx, y + b * dy, z + c * dz, len(heads))]
            while s >= 0:
                squared = (
                    (px - seeds[s, 0]) ** 2 + (py - seeds[s, 1]) ** 2 + (pz - seeds[s, 2]) ** 2 + _TIE * s
                )
                if squared < least and nx * seeds[s, 3] + ny * seeds[s, 4] + nz * seeds[s, 5] > alike:
                    least, nearest = squared, s
                s = chain[s]
        if nearest < 0:
            own = _bucket(x, y, z, len(heads))
            for axis in range(3):
                seeds[count, axis], seeds[count, 3 + axis] = points[i, axis], normals[i, axis]
            chain[count], heads[own], vertex[count], nearest = heads[own], count, order[i], count
            count += 1
        owner[order[i]] = vertex[nearest]


def thinned(mesh: Mesh, spacing: float, *, alike: float = _SAME_SIDE) -> tuple[Indices, Indices]:
    """Vertices that lie `spacing` apart, or whose normals are not `alike`, and each vertex's nearest of them.

    The choice is the same in every pose.
    """
    count = len(mesh.vertices)
    # Largest first, and rounding must not decide ties. Sorting weight and index as one integer is quickest.
    ranks = -mesh.weights.astype(np.float32).view(np.int32).astype(np.int64)
    order = np.sort(ranks << 32 | np.arange(count)) & 0xFFFFFFFF
    owner, heads = np.empty(count, np.int64), np.full(1 << (count // 4).bit_length(), -1)
    points, normals = mesh.vertices.take(order, axis=0) / spacing, mesh.vertex_normals.take(order, axis=0)
    _claim(points, normals, order, float(alike), heads, owner)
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
