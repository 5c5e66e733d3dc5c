"""The pieces of a raw vessel wall: which of them bound the lumen, and which lie together."""

import numpy as np

from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.holes import close_holes
from shapefilters.core.mesh.repair import drop_debris, repair, with_only
from shapefilters.core.mesh.shells import drop_inner_shells, largest_piece, lining_of
from shapefilters.core.search import Tree

_SPECK = 0.005  # Of the largest piece's area. A carotid artery that is 15 mm long has more.
_LUMEN = 0.35  # Of the volume within the outer surface. A smaller hollow is a flap or a cavity.
_LINED = 0.9  # Of the outer surface. Where less has a lining, the lumen would jump from one to the other.


def solid_of(piece: Mesh) -> Mesh:
    """The piece with a lid on each rim, facing outward."""
    closed = close_holes(piece, piece.rims)
    return closed if closed.volume >= 0 else closed.flipped()


def together(pieces: list[Mesh]) -> Mesh:
    """Several meshes as one."""
    if len(pieces) == 1:
        return pieces[0]
    starts = np.cumsum([0, *(len(piece.vertices) for piece in pieces)])
    faces = [piece.faces + start for piece, start in zip(pieces, starts, strict=False)]
    return Mesh(np.vstack([piece.vertices for piece in pieces]), np.vstack(faces))


def pieces_of(mesh: Mesh) -> list[Mesh]:
    """The repaired pieces that are more than specks, the largest first."""
    mesh = drop_debris(repair(mesh), _SPECK)
    owners = mesh.components[mesh.faces[:, 0]]
    return [with_only(mesh, owners == k) for k in np.argsort(-np.bincount(owners, mesh.face_areas))]


def _surfaces(piece: Mesh) -> tuple[Mesh, Mesh | None]:
    """A piece's outer surface, and its inner one if it is a hollow wall."""
    if (lining := lining_of(piece)) is None or lining.all():
        return piece, None
    outer, inner = largest_piece(piece, ~lining), largest_piece(piece, lining)
    return (outer, inner) if solid_of(inner).volume > _LUMEN * solid_of(outer).volume else (piece, None)


def lumen_of(pieces: list[Mesh]) -> tuple[list[Mesh], bool]:
    """The pieces with one surface each, and whether that is the inner one of two. Cavities are dropped."""
    if len(pieces) > 1 and len(kept := pieces_of(drop_inner_shells(together(pieces)))) < len(pieces):
        nested = not drop_inner_shells(together(pieces[:2])).components.any()
        if nested and solid_of(pieces[1]).volume > _LUMEN * solid_of(pieces[0]).volume:
            return [pieces[1], *kept[1:]], True
        pieces = kept
    pairs = [_surfaces(piece) for piece in pieces]
    lined = sum(outer.area for outer, inner in pairs if inner) > _LINED * sum(
        outer.area for outer, _ in pairs
    )
    return [inner if lined and inner else outer for outer, inner in pairs], lined


def within_reach(pieces: list[Mesh], gap: float) -> tuple[list[Mesh], list[Mesh]]:
    """The first piece with all that a chain of narrower gaps leads to; and the rest."""
    near, rest = pieces[:1], pieces[1:]
    for piece in near:  # It grows meanwhile.
        if rest:
            tree = Tree(piece)
            reached = [(tree.nearest(other.vertices, within=gap).index >= 0).any() for other in rest]
            near += [other for other, yes in zip(rest, reached, strict=True) if yes]
            rest = [other for other, yes in zip(rest, reached, strict=True) if not yes]
    return near, rest
