"""A surface as a few hundred oriented cells, on which thousands of poses can be tried."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Points, dots, lengths, normalised, sum_by
from shapefilters.core.compute import kernel
from shapefilters.core.gpsa.elastic import feature_size
from shapefilters.core.icp.pairs import Pairs
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.slivers import densified
from shapefilters.core.mesh.visibility import principal_axes

_COUNTS = 400, 144, 48  # Cells at each level of detail. An index must fit the bits of `_INDEX`.
_INDEX = 511
_TURN = 0.15  # The distance that a radian between two normals counts as, in units of `feature_size`.
_LONGEST_EDGE = 0.12
_TIE = 1 + 1e-5  # Of two points as far as each other, the first is taken, whatever the rounding.
_WIDTH = 3.0  # A match this many median distances long keeps a quarter of its weight.
_ROUND_TRIP = 1.5  # A match whose return lands so many spacings from its start keeps a quarter too.
_NEAR, _FAR = 0.02, 0.4  # In a gap, distances under the first are as good, and over the second as bad.


class Cells(NamedTuple):
    """n cells of a surface, or of k poses of it."""

    points: Points  # (…, n, 3)
    normals: Points
    weights: Floats  # (n,) shares of the area.


@kernel
def _farthest(places: Floats, first: int, count: int, owner: Indices) -> None:
    """Make the point that is farthest from all seeds the next one, and give each point its nearest."""
    gaps = np.full(len(places), np.inf)
    for cell in range(count):
        seed, most = first, 0.0
        for i in range(len(places)):
            squared = 0.0
            for k in range(6):
                squared += (places[i, k] - places[seed, k]) ** 2
            if squared * _TIE < gaps[i]:
                gaps[i], owner[i] = squared, cell
            if gaps[i] > most * _TIE:
                most, first = gaps[i], i


def _merged(cells: Cells, count: int, turn: float) -> Cells:
    """At most `count` even cells, each the mean of the given ones in it."""
    points, normals, weights = cells
    radii, owner = lengths(points - weights @ points), np.empty(len(points), np.int64)
    _farthest(np.hstack([points, turn * normals]), int(np.argmax(radii * _TIE > radii.max())), count, owner)
    sums = sum_by(owner, np.column_stack([points, normals, np.ones(len(points))]) * weights[:, None], count)
    sums = sums[sums[:, 6] > 0]
    return Cells(sums[:, :3] / sums[:, 6:], normalised(sums[:, 3:6]), sums[:, 6].copy())


def _signature(cells: Cells) -> Floats:
    """Histograms over all pairs of cells: of their distance, against two angles. No pose changes them."""
    points, normals, weights = cells
    gaps, shares = points - points[:, None], np.outer(weights, weights).ravel()
    distances = lengths(gaps).ravel()
    rows = np.minimum(distances / np.sqrt(shares @ distances**2) * 4, 7).astype(int)
    angles = normals @ normals.T, dots(normalised(gaps), normals)
    columns = (np.minimum((cosines.ravel() + 1) * 3.5, 6).astype(int) for cosines in angles)
    return np.sqrt(np.concatenate([np.bincount(7 * rows + column, shares, 56) for column in columns]))


@dataclass(eq=False)
class Sketch:
    """It is the same in every pose, and for every order of the vertices."""

    fine: Cells
    middle: Cells
    rough: Cells
    size: float  # The `feature_size`,
    area: float
    radius: float
    centre: Floats
    axes: Floats  # The principal ones, as the columns of a rotation,
    spreads: Floats  # and the spread along each.
    signature: Floats  # Similar shapes have similar ones.

    @classmethod
    def of(cls, mesh: Mesh) -> "Sketch":
        size, (axes, spreads) = feature_size(mesh), principal_axes(mesh)
        axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
        dense = densified(mesh, _LONGEST_EDGE * size)
        fine = _merged(Cells(dense.vertices, dense.vertex_normals, dense.weights), _COUNTS[0], _TURN * size)
        middle, rough = (_merged(fine, count, _TURN * size) for count in _COUNTS[1:])
        frame = mesh.centroid, axes, spreads
        return cls(fine, middle, rough, size, mesh.area, mesh.radius, *frame, _signature(middle))


@kernel
def _pair(
    points: Floats, normals: Floats, goals: Points, goal_normals: Points, turn: float, spacing: float,
    table: Floats, owners: Indices,
) -> None:  # fmt: skip
    """For each pose, match all cells with all, and fill in the rows of `Pairs` for both directions.

    A cost's last bits are replaced by the index of its cell, so that vector instructions find the least.
    """
    n, m = points.shape[1], len(goals)
    far, own = np.empty((6, m), np.float32), np.empty(6, np.float32)
    found, costs = np.empty(n + m, np.int32), np.empty(m, np.float32)
    back, bits = found[n:], costs.view(np.int32)
    for j in range(m):
        for a in range(3):
            far[a, j], far[3 + a, j] = goals[j, a], turn * goal_normals[j, a]
    for k in range(len(points)):
        for j in range(m):
            back[j] = 2**31 - 1
        for i in range(n):
            for a in range(3):
                own[a], own[3 + a] = points[k, i, a], turn * normals[k, i, a]
            x, y, z, u, v, w = own[0], own[1], own[2], own[3], own[4], own[5]
            for j in range(m):
                dx, dy, dz = far[0, j] - x, far[1, j] - y, far[2, j] - z
                du, dv, dw = far[3, j] - u, far[4, j] - v, far[5, j] - w
                costs[j] = dx * dx + dy * dy + dz * dz + du * du + dv * dv + dw * dw
            least = np.int32(2**31 - 1)
            for j in range(m):
                cost = bits[j] & (2**31 - 1 - _INDEX)
                least, back[j] = min(least, np.int32(cost | j)), min(back[j], np.int32(cost | i))
            found[i] = least
        for pair in range(n + m):
            other = found[pair] & _INDEX
            i, j = (pair, other) if pair < n else (other, pair - n)
            returned = found[n + j if pair < n else i] & _INDEX
            row, height, length, squared, cosine, trip = table[k, pair], 0.0, 1e-12, 0.0, 0.0, 0.0
            for a in range(3):
                gap, across = goals[j, a] - points[k, i, a], normals[k, i, a] + goal_normals[j, a]
                row[a], row[3 + a] = points[k, i, a] + gap / 2, across
                height, length, squared = height + gap * across, length + across**2, squared + gap**2
                cosine += normals[k, i, a] * goal_normals[j, a]
                if pair < n:
                    trip += (points[k, returned, a] - points[k, i, a]) ** 2
                else:
                    trip += (goals[returned, a] - goals[j, a]) ** 2
            length = np.sqrt(length)
            for a in range(3):
                row[3 + a] /= length
            row[6], row[8], owners[k, pair] = height / length, cosine, i
            beside = max(np.sqrt(max(squared - row[6] ** 2, 0.0)) - spacing, 0.0)
            row[7] = np.sqrt(row[6] ** 2 + beside**2)
            row[9] = 1 / (1 + trip / (_ROUND_TRIP * spacing) ** 2) ** 2


class Matches(NamedTuple):
    """Of k poses of n cells, with m others: first each of the n, then each of the m."""

    pairs: Pairs
    owners: Indices  # (k, n + m) the moving cell of each pair.
    areas: Floats  # (n + m,) each side's sum to a half.
    size: float

    @property
    def weights(self) -> Floats:
        """How much each pair counts in a fit: little if it is long, turns the normal, or is not mutual."""
        distances = self.pairs.distances
        middle = distances.shape[1] // 2
        width = _WIDTH * np.partition(distances, middle, axis=1)[:, middle, None] + _NEAR * self.size
        trust = self.areas * self.pairs.covered * np.maximum(self.pairs.cosines, 0) ** 2
        return trust / (1 + (distances / width) ** 2) ** 2

    def gaps(self, scales: Floats) -> Floats:
        """The geometric mean gap in each pose, in units of the size, or of less where the pose has shrunk."""
        squares = (self.pairs.distances / (self.size * np.minimum(scales, 1)[:, None])) ** 2
        squares += 2 * _TURN**2 * (1 - self.pairs.cosines)
        return np.exp(np.log(np.minimum(squares, _FAR**2) + _NEAR**2) @ self.areas / 2)


def match(moved: Cells, goals: Cells, reference: Sketch) -> Matches:
    """Match k poses of some cells, both ways, with those of one level of a reference."""
    areas = np.r_[moved.weights, goals.weights] / 2
    table = np.zeros((len(moved.points), len(areas), 10))
    owners, spacing = np.empty(table.shape[:2], np.int64), np.sqrt(reference.area / len(goals.points))
    _pair(*moved[:2], *goals[:2], _TURN * reference.size, float(spacing), table, owners)
    return Matches(Pairs(table), owners, areas, reference.size)
