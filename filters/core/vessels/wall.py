"""A vessel wall, closed so that it has an inside."""

from copy import copy
from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Mask, Points, dots, normalised
from shapefilters.core.compute import cached
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.holes import close_holes
from shapefilters.core.mesh.repair import drop_debris, repair
from shapefilters.core.search import Tree
from shapefilters.core.vessels.sections import Sections
from shapefilters.core.vessels.slicing import first_crossings, loops
from shapefilters.core.vessels.tube import Tube

_FLAT = 1e-3  # Of a ball's volume for its area. Even a tube of 100,000 radii holds more.
_ISLANDS = 3  # How many pits in a lumen a section looks past for the wall around it.


@dataclass(frozen=True, eq=False)
class Wall:
    """A closed surface that faces outward."""

    mesh: Mesh
    lids: Indices  # The vertex at the centre of each fan that closes a rim.

    @classmethod
    def of(cls, surface: Mesh) -> "Wall":
        """The largest piece of any surface, repaired, with a lid on each of its rims."""
        if not len(surface.faces):
            raise DegenerateInput("A point cloud has no wall to follow: reconstruct its surface first.")
        if "wall" not in vars(surface):  # Several filters in a row ask for it, and for its tree.
            vars(surface)["wall"] = cls._closed(drop_debris(repair(surface), 1.0))
        return vars(surface)["wall"]

    @classmethod
    def _closed(cls, surface: Mesh) -> "Wall":
        closed = close_holes(surface, surface.rims)
        if not abs(volume := closed.volume) > _FLAT * closed.area**1.5 / np.sqrt(36 * np.pi):
            raise DegenerateInput("The surface is flat and encloses nothing, so it is not a vessel.")
        # A mesh of its own, so that the surface and the wall that it keeps form no cycle.
        mesh = closed.with_vertices(closed.vertices) if volume > 0 else closed.flipped()
        return cls(mesh, np.arange(len(surface.vertices), len(closed.vertices)))

    def with_vertices(self, vertices: Points) -> "Wall":
        """The wall with its vertices and lids at other (n, 3) positions. It needs no new edges or tree."""
        moved = Wall(self.mesh.with_vertices(vertices), self.lids)
        vars(moved.mesh).update(twins=self.mesh.twins)
        vars(moved).update(tree=copy(self.tree), on_lid=self.on_lid)
        moved.tree.boxes = np.empty_like(self.tree.boxes)
        moved.tree.move(vertices)
        return moved

    @cached
    def tree(self) -> Tree:
        return Tree(self.mesh)

    @cached
    def radius(self) -> float:
        """That of a tube with the same volume and area."""
        return 2 * self.mesh.volume / self.mesh.area

    @cached
    def on_lid(self) -> Mask:
        """Whether each face belongs to a lid."""
        return np.isin(self.mesh.faces.max(axis=1), self.lids)

    def across(self, tube: Tube, positions: Floats) -> Sections:
        """The sections at right angles to a centerline."""
        return self.sections(tube.point_at(positions), tube.tangent_at(positions))

    def sections(self, origins: Points, normals: Points) -> Sections:
        """The loop around each of (k, 3) points, in the plane with the given unit normal.

        A point that no loop surrounds gets the nearest one.
        """
        planes, beyond = np.hstack([origins, normals]), np.zeros(len(origins))
        first = nearest = first_crossings(self.mesh, self.tree, planes, beyond)
        if (nearest < 0).any():
            raise DegenerateInput("The surface does not surround its centerline, so it is not a vessel.")
        for _ in range(_ISLANDS):
            sections = loops(self.mesh, planes, first)
            if not (astray := ~sections.surround).any():
                return sections
            beyond[astray] = sections.farthest[astray] * (1 + 1e-9)
            further = first_crossings(self.mesh, self.tree, planes[astray], beyond[astray])
            first = first.copy()
            first[astray] = np.where(further < 0, nearest[astray], further)
        return loops(self.mesh, planes, np.where(astray, nearest, first))

    def axes(self, sections: Sections) -> Points:
        """The axis of the cylinder or cone that the wall follows along each loop, by its normals."""
        normals = self.mesh.face_normals.take(sections.faces, axis=0)
        normals -= sections.mean(normals)[sections.owners]
        moments = sections.mean(normals[:, :, None] * normals[:, None, :])
        axes = np.linalg.eigh(moments)[1][:, :, 0]
        return axes * np.where(dots(axes, sections.normals) < 0, -1, 1)[:, None]

    def reach(self, point: Floats, direction: Floats) -> float:
        """How far the wall lies from a point inside, in a unit direction."""
        normal = normalised(np.cross(direction, np.eye(3)[np.abs(direction).argmin()]))
        loop = self.sections(point[None], normal[None])
        aside, ahead = loop.spokes @ np.cross(normal, direction), loop.spokes @ direction
        a = np.flatnonzero((aside < 0) & (aside[loop.following] >= 0))
        b = loop.following[a]
        hits = (ahead[a] * aside[b] - ahead[b] * aside[a]) / (aside[b] - aside[a])
        return float(hits[hits > 0].min()) if (hits > 0).any() else 0.0
