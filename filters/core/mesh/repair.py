"""From a triangle soup to an oriented manifold. A clean mesh keeps its vertex and face order."""

from dataclasses import replace

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Mask, Points, dots, lengths, sum_by
from shapefilters.core.compute import kernel
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.mesh.mesh import Mesh
from shapefilters.core.mesh.topology import NON_MANIFOLD, half_edge_ends, linked_groups, next_half_edge

_SEAM = 1e-3  # Rim vertices closer than this share of an edge are one vertex, rounded twice.
_NEARLY_CLOSED = 0.2  # Openings below this share of a piece's area leave no doubt where its inside is.
_CUP_SHAPED = 0.8  # Nor does a piece that faces away from its opening almost everywhere.


def _first_equal_row(rows: Floats | Indices) -> Indices:
    """For each of (n, 3) rows, the first one with the same bits. Sorting one hash beats sorting rows."""
    key = np.zeros(len(rows), np.uint64)
    for column in rows.view(np.uint64).T:
        key = (key ^ column ^ (column >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        key ^= key >> np.uint64(29)
    order = np.argsort(key)
    ordered = rows.take(order, axis=0)
    differs = ordered[1:] != ordered[:-1]
    starts = np.r_[True, differs[:, 0] | differs[:, 1] | differs[:, 2]][: len(rows)]
    first = np.empty(len(rows), np.int64)
    first[order] = np.minimum.reduceat(order, np.flatnonzero(starts))[np.cumsum(starts) - 1]
    return first


def _merged(mesh: Mesh, into: Indices) -> Mesh:
    kept = into == np.arange(len(into))
    return mesh if kept.all() else Mesh(mesh.vertices[kept], (np.cumsum(kept) - 1)[into][mesh.faces])


def weld(mesh: Mesh) -> Mesh:
    """Merge the vertices that share a position."""
    return _merged(mesh, _first_equal_row(mesh.vertices + 0.0))  # Adding zero turns −0 into 0.


def _close_seams(mesh: Mesh) -> Mesh:
    rim = np.flatnonzero(mesh.on_rim)
    if not len(rim):
        return mesh
    from scipy.spatial import cKDTree

    reach = _SEAM * np.median(mesh.edge_lengths)
    pairs = cKDTree(mesh.vertices[rim]).query_pairs(reach, output_type="ndarray")
    group = linked_groups(pairs[:, 0], pairs[:, 1], len(rim))
    into = np.arange(len(mesh.vertices))
    into[rim] = rim[np.unique(group, return_index=True)[1]][group]
    return _merged(mesh, into)


def _proper_faces(mesh: Mesh) -> Mesh:
    """Without faces that repeat a vertex or another face or have no position, and without stray vertices."""
    corners = np.sort(mesh.faces, axis=1)
    proper = (corners[:, 0] != corners[:, 1]) & (corners[:, 1] != corners[:, 2])
    proper &= _first_equal_row(corners) == np.arange(len(corners))
    if not np.isfinite(mesh.vertices).all():
        proper &= np.isfinite(mesh.vertices[corners]).all(axis=(1, 2))
    if not proper.any():
        raise DegenerateInput("The mesh has no proper triangle.")
    if proper.all() and np.bincount(corners.ravel(), minlength=len(mesh.vertices)).all():
        return mesh
    return mesh.submesh(proper)[0]


def _two_faces_an_edge(mesh: Mesh) -> Mesh:
    """Where more than two faces share an edge, keep the two that belong to the largest sheets."""
    crowded = np.flatnonzero(mesh.twins == NON_MANIFOLD)
    if not len(crowded):
        return mesh
    paired = np.flatnonzero(mesh.twins >= 0)
    sheet = linked_groups(paired // 3, mesh.twins[paired] // 3, len(mesh.faces))
    low, high = np.sort([ends[crowded] for ends in half_edge_ends(mesh.faces)], axis=0)
    order = np.lexsort((-np.bincount(sheet, mesh.face_areas)[sheet[crowded // 3]], high, low))
    edge = (low * len(mesh.vertices) + high)[order]
    kept = np.ones(len(mesh.faces), bool)
    kept[crowded[order[2:][edge[2:] == edge[:-2]]] // 3] = False
    return mesh.submesh(kept)[0]


@kernel
def _spread_orientation(tails: Indices, twins: Indices, piece: Indices, turned: Indices) -> None:
    """Number the pieces, and mark the faces that disagree with the first face of theirs."""
    queue, end, pieces = np.zeros(len(piece), np.int64), 0, 0
    for seed in range(len(piece)):
        if piece[seed] >= 0:
            continue
        piece[seed], queue[end], at = pieces, seed, end
        pieces, end = pieces + 1, end + 1
        while at < end:
            face, at = queue[at], at + 1
            for half_edge in range(3 * face, 3 * face + 3):
                twin = twins[half_edge]
                if twin >= 0 and piece[twin // 3] < 0:
                    piece[twin // 3] = piece[face]
                    turned[twin // 3] = turned[face] ^ (tails[twin] == tails[half_edge])
                    queue[end], end = twin // 3, end + 1


def _turned(mesh: Mesh, which: Indices | Mask) -> Mesh:
    if not which.any():
        return mesh
    return Mesh(mesh.vertices, np.where(which[:, None], mesh.faces[:, ::-1], mesh.faces), mesh.mended)


def _clashing(mesh: Mesh) -> Mask:
    """(3m,) whether a half-edge has a later twin that runs the same way."""
    tails = mesh.faces.ravel()
    return (mesh.twins > np.arange(len(tails))) & (tails.take(mesh.twins) == tails)


def _consistent(mesh: Mesh) -> Mesh:
    """Turn faces to agree with the larger part of their piece. A one-sided piece is cut open."""
    if not _clashing(mesh).any():
        return mesh
    piece, turned = np.full(len(mesh.faces), -1), np.zeros(len(mesh.faces), np.int64)
    _spread_orientation(mesh.faces.ravel(), mesh.twins, piece, turned)
    mesh = _turned(mesh, turned ^ (np.bincount(piece, mesh.face_areas * (turned - 0.5)) > 0)[piece])
    clash = _clashing(mesh).reshape(-1, 3)
    return mesh.submesh(~np.logical_or.reduce(clash.T))[0] if clash.any() else mesh


@kernel
def _number_fans(tails: Indices, twins: Indices, count: int, fans: Indices) -> None:
    """Give each corner its vertex, or a new one from `count` on if it is in a later fan around it."""
    seen = np.zeros(count, np.int64)
    for closed in range(2):
        for start in range(len(tails)):
            if fans[start] >= 0 or (twins[start] >= 0 and not closed):
                continue
            vertex = count if seen[tails[start]] else tails[start]
            count += seen[tails[start]]
            seen[tails[start]], corner = 1, start
            while corner >= 0 and fans[corner] < 0:
                fans[corner] = vertex
                corner = twins[next_half_edge(next_half_edge(corner))]


def _one_fan_a_vertex(mesh: Mesh) -> Mesh:
    tails = mesh.faces.ravel()
    fans = np.full(len(tails), -1)
    _number_fans(tails, mesh.twins, len(mesh.vertices), fans)
    if np.array_equal(fans, tails):
        return mesh
    vertices = np.empty((fans.max() + 1, 3))
    vertices[fans] = mesh.vertices[tails]
    return Mesh(vertices, fans.reshape(-1, 3))


def _lids(mesh: Mesh) -> tuple[Indices, Points, Points]:
    """For each rim, the longest last: its piece, its centre, and the area vector of what would close it."""
    rims = sorted(mesh.rims, key=len)
    sizes = np.array([len(rim) for rim in rims], np.int64)
    loop, ends = np.repeat(np.arange(len(rims)), sizes), np.cumsum(sizes)
    vertices, following = np.concatenate([ends[:0], *rims]), np.arange(len(loop)) + 1
    following[ends - 1] = ends - sizes
    centres = sum_by(loop, mesh.vertices[vertices], len(rims)) / sizes[:, None]
    spokes = mesh.vertices[vertices] - centres[loop]
    areas = sum_by(loop, np.cross(spokes[following], spokes) / 2, len(rims))
    return mesh.components[vertices[ends - 1]], centres, areas


def nearly_closed(mesh: Mesh) -> Mask:
    """Whether each piece has so small openings that it has an inside."""
    areas, (owners, _, lids) = np.bincount(mesh.components[mesh.faces[:, 0]], mesh.face_areas), _lids(mesh)
    return np.bincount(owners, lengths(lids), len(areas)) < _NEARLY_CLOSED * areas


def _outward(mesh: Mesh) -> Mesh:
    """Turn each piece that clearly encloses a negative volume. A wide open one keeps its side."""
    piece = mesh.components[mesh.faces[:, 0]]
    count, (owners, centres, areas) = piece.max() + 1, _lids(mesh)
    apex = np.empty((count, 3))
    apex[mesh.components] = mesh.vertices
    apex[owners] = centres
    lids = np.bincount(owners, dots(areas, centres - apex[owners]), count)
    offsets = mesh.vertices - apex.take(mesh.components, axis=0)
    cones = dots(offsets.take(mesh.faces[:, 0], axis=0), mesh.face_normals) * mesh.face_areas
    volume = np.bincount(piece, cones) + lids
    clear = nearly_closed(mesh) | (np.abs(volume) > _CUP_SHAPED * np.bincount(piece, np.abs(cones)))
    noise = 1e-6 * np.bincount(piece, mesh.face_areas) ** 1.5
    return _turned(mesh, (clear & (volume < -noise))[piece])


def manifold(mesh: Mesh) -> Mesh:
    """The welded surface, with at most two faces an edge, one fan a vertex, and one side a piece."""
    if mesh.mended:
        return mesh
    mesh = _proper_faces(weld(mesh))
    if (sewn := _close_seams(mesh)) is not mesh:
        mesh = _proper_faces(sewn)
    mesh = _one_fan_a_vertex(_consistent(_two_faces_an_edge(mesh)))
    vars(mesh)["mended"] = True
    return mesh


def repair(mesh: Mesh) -> Mesh:
    """The `manifold` surface, facing outward. A point cloud only loses its points that are not finite."""
    if not len(mesh.faces):
        return Mesh(mesh.vertices[np.isfinite(mesh.vertices).all(axis=1)])
    return _outward(manifold(mesh))


def with_only(mesh: Mesh, faces: Mask) -> Mesh:
    """The mesh with the faces of only some of its pieces, which leaves it as mended as it was."""
    return mesh if faces.all() else replace(mesh.submesh(faces)[0], mended=mesh.mended)


def drop_debris(mesh: Mesh, share: float) -> Mesh:
    """Without the pieces whose area is below a share of the largest one's."""
    piece = mesh.components[mesh.faces[:, 0]]
    areas = np.bincount(piece, mesh.face_areas)
    return with_only(mesh, (areas >= share * areas.max(initial=0))[piece])
