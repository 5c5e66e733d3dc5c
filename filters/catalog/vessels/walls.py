"""From a raw surface to a wall whose centerline can be traced."""

import numpy as np

from shapefilters.core.mesh import Mesh
from shapefilters.core.vessels.mending import WIDEST_GAP, Mended, has_slit, mend
from shapefilters.core.vessels.pieces import lumen_of, pieces_of, solid_of, together, within_reach
from shapefilters.core.vessels.wall import Wall
from shapefilters.io.meshes.vtk_arrays import isosurface
from shapefilters.registry import Result

_ROUNDS = 3  # Voxels that touch by an edge alone can leave a tiny handle, which the next round finds.


def _surface(found: Mended) -> list[Mesh]:
    return pieces_of(isosurface(-found.heights).transformed(found.grid.to_world))


def wall_of(mesh: Mesh) -> Wall:
    """The wall of any surface, parted where it touches itself."""
    wall = Wall.of(mesh)
    found = mend(wall.mesh, wall.radius, fill=False) if wall.mesh.handles else None
    return Wall.of(_surface(found)[0]) if found and found.contacts else wall


def mended(mesh: Mesh) -> tuple[Mesh, Result]:
    """The lumen's surface, with the pieces that could not be joined to it; and what was done."""
    if not len(mesh.faces):
        Wall.of(mesh)  # Which says why that is no wall.
    pieces, hollow = lumen_of(pieces_of(mesh))
    wall = Wall.of(pieces[0])
    radius, done = wall.radius, np.zeros(3, int)
    near, rest = within_reach(pieces, WIDEST_GAP * radius)
    for _ in range(_ROUNDS if len(near) > 1 or wall.mesh.handles or has_slit(wall) else 0):
        if not (found := mend(together([solid_of(piece) for piece in near]), radius)):
            break
        after = _surface(found)
        counts = max(len(near) - len(after), 0), found.slits, found.contacts
        # Resampling alone removes what is finer than a voxel.
        if not any(counts) and after[0].handles >= near[0].handles:
            break
        near, rest, done = after[:1], after[1:] + rest, done + counts
        if not near[0].handles:
            break
    figures = dict(zip(("gaps_bridged", "slits_filled", "contacts_parted"), done.tolist(), strict=True))
    return together(near + rest), {"hollow": hollow, **figures}
