"""Continuing a tube that stops short, so that its end is not pinned to the template's rim."""

import numpy as np

from shapefilters.core.arrays import Mask, Points, lengths
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.mesh.holes import rim_centre, rim_lengths
from shapefilters.core.search import Tree


def extended(mesh: Mesh, ends: NamedEnds | None) -> tuple[Mesh, NamedEnds | None]:
    """The mesh with each rim drawn out straight to its goal, and its new ends. The new faces come last."""
    if not ends or ends.goals is None or not mesh.rims:
        return mesh, ends
    vertices, faces = [mesh.vertices], [mesh.faces]
    centres = np.array([rim_centre(mesh, rim) for rim in mesh.rims])
    for centre, shift in zip(ends.centres, ends.goals - ends.centres, strict=True):
        rim = mesh.rims[lengths(centres - centre).argmin()]
        rings = round(float(lengths(shift) / rim_lengths(mesh, rim).mean()))
        added = mesh.vertices[rim] + np.linspace(0, 1, rings + 1)[1:, None, None] * shift
        grid = np.r_[rim, sum(map(len, vertices)) + np.arange(rings * len(rim))].reshape(-1, len(rim))
        onward = np.roll(grid, -1, axis=1)
        quads = np.stack([onward[:-1], grid[:-1], grid[1:], onward[:-1], grid[1:], onward[1:]], axis=-1)
        vertices.append(added.reshape(-1, 3))
        faces.append(quads.reshape(-1, 3))
    return Mesh(np.vstack(vertices), np.vstack(faces)), NamedEnds(ends.names, ends.goals)


def on_own_wall(mesh: Mesh, ends: NamedEnds | None, points: Points) -> Mask:
    """Whether each of (n, 3) points on the `extended` mesh lies on the mesh itself."""
    return Tree(extended(mesh, ends)[0]).nearest(points).index < len(mesh.faces)
