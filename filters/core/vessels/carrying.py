"""The course of one wall, carried to others that share its vertices.

That costs a third of tracing each, and every wall keeps the same branches, however close they come.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from shapefilters.core.arrays import Floats, Points, lengths
from shapefilters.core.mesh import Mesh
from shapefilters.core.vessels.aorta import Course
from shapefilters.core.vessels.centring import centre_trunk
from shapefilters.core.vessels.tube import Tube
from shapefilters.core.vessels.wall import Wall

_RING = 0.7  # A point follows the wall that is within so many radii beyond its nearest vertex.
_STEP = 0.5  # Between the points that are carried, in radii.


def _blend(wall: Mesh, inside: Tube) -> sparse.csr_array:
    """The (m, n) matrix that gives m points inside a wall as affine combinations of the vertices around."""
    rows = []
    for point, radius in zip(inside.points, inside.radii, strict=True):
        away = lengths(wall.vertices - point)
        near = np.flatnonzero(away < max(away.min(), radius) + _RING * radius)
        shares = wall.vertex_areas[near] / wall.vertex_areas[near].sum()
        offsets = wall.vertices[near] - (centre := shares @ wall.vertices[near])
        lever = np.linalg.pinv((offsets.T * shares) @ offsets, 1e-3) @ (point - centre)
        rows.append(sparse.csr_array((shares * (1 + offsets @ lever), near, [0, len(near)]), (1, len(away))))
    return sparse.vstack(rows, format="csr")


class CourseCarrier:
    """`origins` has a point for each of the course's ostia, with the radius of the vessel that it lies in."""

    def __init__(self, wall: Mesh, course: Course, origins: Tube) -> None:
        self.course, trunk = course, course.trunk.at(course.trunk.spaced(_STEP))
        self.to_trunk = _blend(wall, trunk)
        self.to_origins = _blend(wall, origins) if len(course.ostia) else None
        self.radii = trunk.radii / self._widths(wall.vertices, trunk.points)

    def _widths(self, vertices: Points, centres: Points) -> Floats:
        owners = np.repeat(np.arange(len(centres)), np.diff(self.to_trunk.indptr))
        return np.bincount(owners, lengths(vertices[self.to_trunk.indices] - centres[owners]))

    def __call__(self, wall: Wall, vertices: Points) -> Course:
        """The course in the wall that has these (n, 3) vertices, centred as a traced one is."""
        points = self.to_trunk @ vertices
        trunk = centre_trunk(wall, Tube(points, self.radii * self._widths(vertices, points))).tube
        ostia = np.zeros(0) if self.to_origins is None else trunk.project(self.to_origins @ vertices)[0]
        return replace(self.course, trunk=trunk, ostia=np.sort(ostia))
