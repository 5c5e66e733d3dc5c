"""The course of one wall, carried to others that share its vertices.

That costs a third of tracing each, and every wall keeps the same branches, however close they come.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from shapefilters.core.arrays import Floats, Points, lengths
from shapefilters.core.mesh import Mesh
from shapefilters.core.vessels.aorta import Course
from shapefilters.core.vessels.centerline import Centerline, Vessel
from shapefilters.core.vessels.centring import centre_trunk
from shapefilters.core.vessels.tube import Tube
from shapefilters.core.vessels.wall import Wall

_RING = 0.7  # A point follows the wall that is within so many radii beyond its nearest vertex.
_ROUNDS = 2  # Of centring. The carried points start so near that more change no measure that matters.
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


class _TubeCarrier:
    """A tube inside a wall, from a position on, that follows the wall's vertices in place and in width."""

    def __init__(self, wall: Mesh, tube: Tube, start: float = 0.0) -> None:
        self.tube = tube.at(tube.spaced(_STEP, start))
        self.blend = _blend(wall, self.tube)
        self.radii = self.tube.radii / self._widths(wall.vertices, self.tube.points)

    def _widths(self, vertices: Points, centres: Points) -> Floats:
        owners = np.repeat(np.arange(len(centres)), np.diff(self.blend.indptr))
        away = lengths(vertices.take(self.blend.indices, axis=0) - centres[owners])
        return np.add.reduceat(away, self.blend.indptr[:-1])

    def __call__(self, vertices: Points) -> Tube:
        points = self.blend @ vertices
        return Tube(points, self.radii * self._widths(vertices, points))


class CourseCarrier:
    """`branches` are the vessels that leave the trunk at the course's ostia."""

    def __init__(self, wall: Mesh, course: Course, branches: Sequence[Vessel] = ()) -> None:
        self.course, self.trunk = course, _TubeCarrier(wall, course.trunk)
        self.branches = [_TubeCarrier(wall, branch.tube, branch.origin) for branch in branches]

    def __call__(self, wall: Wall, vertices: Points) -> tuple[Course, Centerline]:
        """Those of the wall that has these (n, 3) vertices. The trunk is centred as a traced one is."""
        rough = self.trunk(vertices)
        trunk = centre_trunk(wall, rough, _ROUNDS)
        centerline = Centerline((trunk, *(Vessel(branch(vertices), 0) for branch in self.branches)))
        ostia = np.array([centerline.ostium(k + 1) for k in range(len(self.branches))])
        # The arch's ends keep their place among the branches or, without any, along the wall.
        old, new = (self.course.ostia, ostia) if len(ostia) else (self.trunk.tube.along, rough.along)
        old, new = np.r_[0, old, self.course.trunk.length], np.r_[0, new, trunk.tube.length]
        return Course(trunk.tube, np.sort(ostia), np.sort(np.interp(self.course.arch, old, new))), centerline
