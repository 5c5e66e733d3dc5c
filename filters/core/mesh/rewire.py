"""Collapsing and flipping the edges of an oriented manifold, without changing its topology."""

import numpy as np

from shapefilters.core.arrays import Faces, Indices, Mask, Points
from shapefilters.core.compute import helper, kernel
from shapefilters.core.mesh.mesh import Mesh
from shapefilters.core.mesh.topology import RIM, group_by, next_half_edge

_UPRIGHT = 0.75  # No change tilts a face further from its vertices' normals than this cosine, or than it was.
_SWEEPS = 4


@helper
def _uprightness(vertices: Points, normals: Points, a: int, b: int, c: int) -> float:
    """The least cosine between a triangle's normal and those of its vertices; −1 if it has no area."""
    ux, uy, uz = _offset(vertices, a, b)
    vx, vy, vz = _offset(vertices, a, c)
    x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
    size = np.sqrt(x * x + y * y + z * z)
    if size <= 1e-6 * (ux * ux + uy * uy + uz * uz + vx * vx + vy * vy + vz * vz):
        return -1.0
    least = size
    for corner in (a, b, c):
        least = min(least, x * normals[corner, 0] + y * normals[corner, 1] + z * normals[corner, 2])
    return least / size


@helper
def _offset(vertices: Points, a: int, b: int) -> tuple[float, float, float]:
    return vertices[b, 0] - vertices[a, 0], vertices[b, 1] - vertices[a, 1], vertices[b, 2] - vertices[a, 2]


@helper
def _cosine(vertices: Points, at: int, a: int, b: int) -> float:
    ux, uy, uz = _offset(vertices, at, a)
    vx, vy, vz = _offset(vertices, at, b)
    return (ux * vx + uy * vy + uz * vz) / np.sqrt(
        (ux * ux + uy * uy + uz * uz) * (vx * vx + vy * vy + vz * vz)
    )


@helper
def _widest_side(vertices: Points, tails: Indices, face: int) -> int:
    """The half-edge that lies opposite an obtuse angle of a face, or −1."""
    ux, uy, uz = _offset(vertices, tails[3 * face], tails[3 * face + 1])
    vx, vy, vz = _offset(vertices, tails[3 * face], tails[3 * face + 2])
    both = ux * vx + uy * vy + uz * vz
    if both < 0:
        return 3 * face + 1
    if both > ux * ux + uy * uy + uz * uz:
        return 3 * face + 2
    return 3 * face if both > vx * vx + vy * vy + vz * vz else -1


@kernel
def _collapse(
    vertices: Points,
    normals: Points,
    on_rim: Mask,
    tails: Indices,
    starts: Indices,
    corners: Indices,
    edges: Indices,
    most: int,
    upright: float,
) -> None:
    """Merge one end of each edge into the other, where allowed. A deleted face's `tails` become −1.

    A vertex takes part once, which keeps its list of `corners` true for as long as it is needed.
    """
    used, marks, stamp = np.zeros(len(vertices), np.int64), np.zeros(len(vertices), np.int64), 0
    for attempt in range(2 * len(edges)):
        gone, kept = edges[attempt // 2, attempt % 2], edges[attempt // 2, 1 - attempt % 2]
        if used[gone] or used[kept] or most == 0:
            continue
        stamp, remaining = stamp + 1, 0
        for i in range(starts[kept], starts[kept + 1]):
            if tails[corners[i]] >= 0:
                second = next_half_edge(corners[i])
                marks[tails[second]] = marks[tails[next_half_edge(second)]] = stamp
                remaining += 1
        shared_faces, shared_vertices, before, after, stamp = 0, 0, upright, 1.0, stamp + 1
        for i in range(starts[gone], starts[gone + 1]):
            if tails[corners[i]] < 0:
                continue
            second = next_half_edge(corners[i])
            b, c = tails[second], tails[next_half_edge(second)]
            for neighbour in (b, c):
                shared_vertices += marks[neighbour] == stamp - 1
                marks[neighbour] = stamp
            before = min(before, _uprightness(vertices, normals, gone, b, c))
            if b == kept or c == kept:
                shared_faces, remaining = shared_faces + 1, remaining - 1
            else:
                after, remaining = min(after, _uprightness(vertices, normals, kept, b, c)), remaining + 1
        if (
            shared_vertices != shared_faces  # The link condition, which also keeps a three-sided hole.
            or shared_faces != 2 - on_rim[gone]  # A rim vertex moves along its rim alone.
            or remaining < 3 - 2 * on_rim[kept]
            or after < before
        ):
            continue
        for i in range(starts[gone], starts[gone + 1]):
            face = corners[i] - corners[i] % 3
            if tails[face] == kept or tails[face + 1] == kept or tails[face + 2] == kept or tails[face] < 0:
                tails[face] = tails[face + 1] = tails[face + 2] = -1
            else:
                tails[corners[i]] = kept
        used[gone], used[kept], most = 1, 1, most - 1


def collapse_edges(mesh: Mesh, edges: Indices, most: int) -> Mesh:
    """Collapse up to `most` of (e, 2) edges, in order: the first end into the second, or else back."""
    tails = mesh.faces.flatten()
    corners = group_by(tails, len(mesh.vertices))
    _collapse(mesh.vertices, mesh.vertex_normals, mesh.on_rim, tails, *corners, edges, most, _UPRIGHT)
    return Mesh(mesh.vertices, tails.reshape(-1, 3)).submesh(tails[::3] >= 0)[0]


@helper
def _joined(tails: Indices, twins: Indices, start: int, other: int) -> bool:
    """Whether the vertex that a half-edge leaves has an edge to another vertex."""
    for way in range(2):
        corner = start
        while True:
            second = next_half_edge(corner)
            third = next_half_edge(second)
            if tails[second] == other or tails[third] == other:
                return True
            twin = twins[third] if way else twins[corner]
            if twin == RIM:
                break
            corner = twin if way else next_half_edge(twin)
            if corner == start:
                return False
    return False


@kernel
def _flip(vertices: Points, normals: Points, tails: Indices, twins: Indices, upright: float) -> int:
    flips = 0
    for face in range(len(tails) // 3):
        ab = _widest_side(vertices, tails, face)
        if ab < 0 or twins[ab] < 0:
            continue
        ba = twins[ab]
        bc, ad = next_half_edge(ab), next_half_edge(ba)
        ca, db = next_half_edge(bc), next_half_edge(ad)
        a, b, c, d = tails[ab], tails[ba], tails[ca], tails[db]
        if not _cosine(vertices, c, a, b) + _cosine(vertices, d, a, b) < -1e-6:
            continue
        before, after = upright, 1.0
        for p, q, r, s in ((a, b, c, d), (b, a, d, c)):
            before = min(before, _uprightness(vertices, normals, p, q, r))
            after = min(after, _uprightness(vertices, normals, p, s, r))
        if after < before or c == d or _joined(tails, twins, ca, d):
            continue
        tails[bc], tails[ad] = d, c  # The faces become a-d-c and b-c-d.
        for half_edge, twin in ((ab, twins[ad]), (ba, twins[bc]), (bc, ad)):
            twins[half_edge] = twin
            if twin != RIM:
                twins[twin] = half_edge
        flips += 1
    return flips


def flip_to_delaunay(mesh: Mesh) -> Mesh:
    """Flip each edge whose two opposite angles exceed 180°, unless that would crease the surface."""
    faces: Faces = mesh.faces.copy()
    twins = mesh.twins.copy()
    for _ in range(_SWEEPS):
        if not _flip(mesh.vertices, mesh.vertex_normals, faces.ravel(), twins, _UPRIGHT):
            break
    flipped = Mesh(mesh.vertices, faces)
    if (twins >= RIM).all():
        vars(flipped)["twins"] = twins
    return flipped
