"""A curve with a radius: one vessel, from one end to the other."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Matrix, Points, as_floats, lengths, normalised
from shapefilters.core.compute import cached, kernel
from shapefilters.core.transform import scale_of, transform


@kernel
def _project(tube: Floats, points: Points, found: Floats) -> None:
    """Fill in each point's position and gap. The tube's rows are x, y, z, the radius and the position."""
    count, squares = tube.shape[1] - 1, np.zeros((2, tube.shape[1] - 1))
    for k in range(len(points)):
        px, py, pz = points[k, 0], points[k, 1], points[k, 2]
        for i in range(count):
            dx, dy, dz = tube[0, i + 1] - tube[0, i], tube[1, i + 1] - tube[1, i], tube[2, i + 1] - tube[2, i]
            x, y, z = px - tube[0, i], py - tube[1, i], pz - tube[2, i]
            share = min(max((x * dx + y * dy + z * dz) / (dx * dx + dy * dy + dz * dz + 1e-300), 0.0), 1.0)
            squares[0, i] = (x - share * dx) ** 2 + (y - share * dy) ** 2 + (z - share * dz) ** 2
            squares[1, i] = share
        best, least = 0, np.inf
        for i in range(count):  # Apart, so that the loop above runs on vectors.
            if squares[0, i] < least:
                best, least = i, squares[0, i]
        share = squares[1, best]
        found[0, k] = tube[4, best] + share * (tube[4, best + 1] - tube[4, best])
        found[1, k] = np.sqrt(least) - tube[3, best] - share * (tube[3, best + 1] - tube[3, best])


@dataclass(frozen=True, eq=False)
class Tube:
    """(n, 3) points and the radius at each. A position on it is a length from its first point."""

    points: Points
    radii: Floats

    @cached
    def along(self) -> Floats:
        """The position of each point."""
        return np.r_[0, np.cumsum(lengths(np.diff(self.points, axis=0)))]

    @property
    def length(self) -> float:
        return float(self.along[-1])

    @cached
    def tangents(self) -> Points:
        return normalised(np.gradient(self.points, axis=0))

    def _interpolated(self, values: Points, positions: Floats | float) -> Points:
        found = np.empty((*np.shape(positions), 3))
        for axis in range(3):
            found[..., axis] = np.interp(positions, self.along, values[:, axis])
        return found

    def point_at(self, positions: Floats | float) -> Points:
        return self._interpolated(self.points, positions)

    def tangent_at(self, positions: Floats | float) -> Points:
        return normalised(self._interpolated(self.tangents, positions))

    def radius_at(self, positions: Floats | float) -> Floats:
        return np.asarray(np.interp(positions, self.along, self.radii))

    def at(self, positions: Floats) -> "Tube":
        """The tube through other positions."""
        return Tube(self.point_at(positions), self.radius_at(positions))

    def between(self, start: float, end: float) -> "Tube":
        """The stretch from one position to another."""
        margin = 1e-3 * (end - start) / len(self.along)
        return self.at(
            np.r_[start, self.along[(self.along > start + margin) & (self.along < end - margin)], end]
        )

    def spaced(self, step: float, start: float = 0.0, end: float = np.inf) -> Floats:
        """At least four positions from `start` to `end`, about `step` local radii apart."""
        in_radii = np.r_[0, np.cumsum(2 * np.diff(self.along) / (self.radii[1:] + self.radii[:-1]))]
        first, last = np.interp([start, end], self.along, in_radii)
        count = max(4, int(np.ceil((last - first) / step)) + 1)
        return np.interp(np.linspace(first, last, count), in_radii, self.along)

    def reversed(self) -> "Tube":
        return Tube(self.points[::-1], self.radii[::-1])

    def transformed(self, matrix: Matrix) -> "Tube":
        return Tube(transform(matrix, self.points), self.radii * scale_of(matrix))

    def project(self, points: Points) -> tuple[Floats, Floats]:
        """For each point, the nearest position, and how far the point lies outside the radius there."""
        found = np.empty((2, len(points)))
        _project(as_floats(np.vstack([self.points.T, self.radii, self.along])), as_floats(points), found)
        return found[0], found[1]


def joined(*tubes: Tube) -> Tube:
    return Tube(np.vstack([tube.points for tube in tubes]), np.concatenate([tube.radii for tube in tubes]))


def outside(tubes: Iterable[Tube], points: Points) -> Floats:
    """How far each point lies outside all of some tubes; negative inside one."""
    return np.min([tube.project(points)[1] for tube in tubes], axis=0)


def first_rise(positions: Floats, values: Floats) -> float:
    """The position at which values first reach zero, between samples; infinite if they never do."""
    reached = np.flatnonzero(values >= 0)
    if not len(reached):
        return np.inf
    around = slice(max(reached[0] - 1, 0), reached[0] + 1)
    return float(np.interp(0, values[around], positions[around]))
