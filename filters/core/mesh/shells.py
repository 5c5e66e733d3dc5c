"""What a segmentation leaves in and around a surface: inner shells, far islands, and a wall's lining."""

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Mask, Points, normalised
from shapefilters.core.mesh.holes import close_holes
from shapefilters.core.mesh.mesh import Mesh
from shapefilters.core.mesh.repair import drop_debris, nearly_closed, repair, with_only
from shapefilters.core.mesh.sampling import even_directions, sample_surface
from shapefilters.core.mesh.topology import linked_groups
from shapefilters.core.search import Tree
from shapefilters.core.search.signed import signed_distances

_PROBES = 20_000  # Faces that stand for all pieces.
_HOSTS = 8  # Only the widest few pieces are searched for others.
_ENCLOSED = 0.9  # A shell may touch its host. A tooth in a jaw stands out by more.
_ISLAND_AREA = 0.2  # Of the largest piece. A mandible has more of its skull,
_ISLAND_GAP = 0.5  # and a loose tooth is nearer to it than this many RMS radii.

_GLANCE, _LOOK = (6000, 12), (200_000, 96)  # The points and directions that find a lining, and outline it.
_POINTS_PER_CELL = 6  # So that a wall leaves hardly a cell of a view empty.
_FACING = 0.5  # The cosine within which a point faces a viewer.
_DARK = 0.1  # Deep in a tube, a point is seen from less than this share of the directions that it faces,
_SHADED = 0.6  # and at its mouth from a half.
_LINING = 0.25, 0.75  # The lining has nearly half of a wall's area.


def _probes(mesh: Mesh, piece: Indices) -> tuple[Points, Indices]:
    """The centres of some faces of every piece, and their pieces."""
    chosen = np.zeros(len(piece), bool)
    chosen[:: -(-len(piece) // _PROBES)] = chosen[np.unique(piece, return_index=True)[1]] = True
    return mesh.vertices[mesh.faces[chosen]].mean(axis=1), piece[chosen]


def drop_inner_shells(mesh: Mesh) -> Mesh:
    """A `manifold` mesh without the pieces that another encloses, whichever way they face."""
    if not mesh.components.any():
        return mesh
    piece = mesh.components[mesh.faces[:, 0]]
    points, owners = _probes(mesh, piece)
    low, high = np.full((piece.max() + 1, 3), np.inf), np.full((piece.max() + 1, 3), -np.inf)
    np.minimum.at(low, mesh.components, mesh.vertices)
    np.maximum.at(high, mesh.components, mesh.vertices)
    kept, needed = np.ones(len(low), bool), _ENCLOSED * np.bincount(owners)
    hosts = np.argsort((low - high).sum(axis=1), kind="stable")[:_HOSTS]
    for host in hosts[nearly_closed(mesh)[hosts]]:
        boxed = ((low[host] <= points) & (points <= high[host])).all(axis=1) & (owners != host)
        boxed &= (kept & (np.bincount(owners, boxed) >= needed))[owners]
        if kept[host] and boxed.any():
            surface = with_only(mesh, piece == host)
            inside = signed_distances(points[boxed], repair(close_holes(surface, surface.rims))) < 0
            kept &= np.bincount(owners[boxed], inside, len(kept)) < needed
    return with_only(mesh, kept[piece])


def drop_far_islands(mesh: Mesh, share: float = _ISLAND_AREA) -> Mesh:
    """A `manifold` mesh without the pieces below a share of the largest that lie far from all larger ones."""
    if not mesh.components.any():
        return mesh
    piece = mesh.components[mesh.faces[:, 0]]
    areas, (points, owners) = np.bincount(piece, mesh.face_areas), _probes(mesh, piece)
    kept = areas >= share * areas.max()
    if kept.all():
        return mesh
    large, small = with_only(mesh, kept[piece]), ~kept[owners]
    gaps = Tree(points[~small]).nearest(points[small]).distance
    kept[owners[small][gaps < _ISLAND_GAP * large.radius]] = True
    return with_only(mesh, kept[piece])


def _exposure(mesh: Mesh, faces: Indices, count: int, views: int) -> Floats:
    """For some faces, the share of the directions that they face from which nothing hides them."""
    drawn, cell = sample_surface(mesh, count), np.sqrt(_POINTS_PER_CELL * mesh.area / count)
    points = (np.vstack([mesh.face_centres[faces], drawn.interpolate(mesh.vertices)]) - mesh.centroid) / cell
    normals = mesh.face_normals[np.r_[faces, drawn.faces]]
    faced, seen = np.zeros((2, len(faces)))
    for view in even_directions(views):
        across = normalised(np.cross(view, [0, 0, 1]))
        column, row = (np.floor(points @ axis) for axis in (across, np.cross(view, across)))
        cells = np.unique(column + row * (np.ptp(column) + 1), return_inverse=True)[1]
        nearness, cosines = points @ view, normals @ view
        # What hides a point of a solid has a back that is turned to it.
        backs = np.full(cells.max() + 1, -np.inf)
        np.maximum.at(backs, cells[cosines < 0], nearness[cosines < 0])
        facing = (cosines > _FACING)[: len(faces)]
        faced += facing
        seen += facing & (nearness + 1 > backs[cells])[: len(faces)]
    return seen / np.maximum(faced, 1)


def lining_of(mesh: Mesh) -> Mask | None:
    """The faces inside a hollow wall, whose inner surface joins the outer at the openings; or None.

    The mesh must face outward, as `repair` leaves it.
    """
    if not mesh.area > 0:
        return None
    dark = _exposure(mesh, sample_surface(mesh, _GLANCE[0]).faces, *_GLANCE) < _DARK
    if not _LINING[0] < dark.mean() < _LINING[1]:
        return None
    shaded = _exposure(mesh, np.arange(len(mesh.faces)), *_LOOK) < _SHADED
    paired = np.flatnonzero((mesh.twins >= 0) & shaded.repeat(3) & shaded[mesh.twins // 3])
    region = linked_groups(paired // 3, mesh.twins[paired] // 3, len(mesh.faces))
    areas = np.bincount(region, mesh.face_areas * shaded)
    return region == areas.argmax() if areas.max() > _LINING[0] * mesh.area else None


def largest_piece(mesh: Mesh, faces: Mask) -> Mesh:
    """The largest surface that some faces form, facing outward."""
    return drop_debris(repair(mesh.submesh(faces)[0]), 1.0)


def drop_lining(mesh: Mesh) -> Mesh:
    """The outside of a hollow wall. Any other mesh stays as it is."""
    return mesh if (lining := lining_of(mesh)) is None else largest_piece(mesh, ~lining)
