"""Removing the steps that voxels leave on a segmented surface."""

from functools import partial

import numpy as np
from numpy.polynomial.chebyshev import chebfit, chebpts1
from numpy.typing import NDArray

from shapefilters.core.arrays import Floats, Indices, dots
from shapefilters.core.compute import in_slices, kernel
from shapefilters.core.mesh.mesh import Mesh
from shapefilters.core.mesh.topology import RIM, Groups, group_by, half_edge_ends
from shapefilters.core.search.locality import z_order

_CREASE = np.radians(15)
_STAIRCASE_SHARE = 0.06  # Of edges that are hollow creases. Smooth anatomy has under 2%, however coarse.
_COARSE = 0.5  # Edges longer than this share of the mean tube radius draw the shape itself, not steps on it.
_COARSE_SCAN = 0.8  # The same for a scan's surface, whose edges are voxels: 3 mm around iliac arteries.
_CUTOFF = 0.14  # The Laplacian's eigenvalue for a wave of about eight edges.
_DEGREE = 64
_BLOCK, _WORTH_A_THREAD = 1024, 25_000  # In vertices.


def is_staircase(mesh: Mesh, *, scanned: bool = False) -> bool:
    """Whether an oriented surface is creased as voxels leave it, in whatever pose.

    One that is known to come from a scan may be coarser.
    """
    inner = np.flatnonzero(mesh.twins > np.arange(len(mesh.twins)))
    here, there = inner // 3, mesh.twins[inner] // 3
    normals = mesh.face_normals[here]
    creased = dots(normals, mesh.face_normals[there]) < np.cos(_CREASE)
    hollow = dots(normals, mesh.face_centres[there] - mesh.face_centres[here]) > 0
    if min((creased & hollow).sum(), (creased & ~hollow).sum()) <= _STAIRCASE_SHARE * len(inner):
        return False
    coarse = _COARSE_SCAN if scanned else _COARSE
    return bool(np.median(mesh.edge_lengths) < coarse * 2 * abs(mesh.volume) / mesh.area)


@kernel
def _next_term(
    starts: Indices,
    others: NDArray[np.uint32],
    now: Floats,
    before: Floats,
    factor: float,
    weight: float,
    total: Floats,
) -> None:
    """Chebyshev's recurrence: turn `before` into factor · (the neighbours' mean of `now`) − before."""
    for i in range(len(before)):
        x = y = z = 0.0
        for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            j = others[k]
            x += now[j, 0]
            if now.shape[1] == 3:
                y, z = y + now[j, 1], z + now[j, 2]
        share = factor / max(starts[i + 1] - starts[i], 1)
        before[i, 0] = x = share * x - before[i, 0]
        total[i, 0] += weight * x
        if now.shape[1] == 3:
            before[i, 1], before[i, 2] = y, z = share * y - before[i, 1], share * z - before[i, 2]
            total[i, 1], total[i, 2] = total[i, 1] + weight * y, total[i, 2] + weight * z


def _low_pass(neighbours: Groups, values: Floats) -> Floats:
    """Apply the response exp(−(λ / cutoff)⁴) to the Laplacian's eigenvalues λ, as a Chebyshev polynomial.

    The values have one column or three.
    """
    nodes = chebpts1(_DEGREE + 1)
    weights = chebfit(nodes, np.exp(-(((1 - nodes) / _CUTOFF) ** 4)), _DEGREE)
    weights = weights / weights.sum()
    starts, others = neighbours.starts, neighbours.members.astype(np.uint32)  # Memory's speed is the limit.
    terms, total = [values.copy(), np.zeros(values.shape)], weights[0] * values

    def advance(degree: int, rows: slice) -> None:
        now, before, factor = terms[1 - degree % 2], terms[degree % 2], min(float(degree), 2.0)
        _next_term(starts[rows.start :], others, now, before[rows], factor, weights[degree], total[rows])

    for degree in range(1, _DEGREE + 1):
        in_slices(partial(advance, degree), len(values), grain=_WORTH_A_THREAD)
    return total


def _quick_order(mesh: Mesh) -> Indices:
    """Blocks of vertices that share the cache, each sorted by valence so that loops are predictable."""
    columns = mesh.vertices.T.copy()
    order = z_order(mesh.vertices, np.r_[columns.min(axis=1), columns.max(axis=1)])
    valences = np.bincount(mesh.faces.ravel(), minlength=len(order))[order]
    return order[np.argsort(np.arange(len(order)) // _BLOCK * (valences.max() + 1) + valences, kind="stable")]


def smooth_without_shrinking(mesh: Mesh) -> Mesh:
    """Remove waves of a few edges' length, and keep longer ones whole (Taubin, Zhang and Golub 1996).

    Any low-pass narrows a tube that is only a few edges around. That loss varies slowly along the
    wall, so it is found by the same low-pass, and given back. Rims are smoothed along themselves.
    """
    order = _quick_order(mesh)
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    near = Mesh(mesh.vertices.take(order, axis=0), place[mesh.faces])
    tails, heads = half_edge_ends(near.faces)
    along_rim = mesh.twins == RIM
    used = along_rim | ~mesh.on_rim[mesh.faces.ravel()]
    starts, members = group_by(np.r_[tails[used], heads[along_rim]], len(order))
    neighbours = Groups(starts, np.r_[heads[used], tails[along_rim]][members])

    smooth = near.with_vertices(near.centroid + _low_pass(neighbours, near.vertices - near.centroid))
    lost = _low_pass(neighbours, dots(near.vertices - smooth.vertices, smooth.vertex_normals)[:, None])
    return mesh.with_vertices((smooth.vertices + lost * smooth.vertex_normals).take(place, axis=0))
