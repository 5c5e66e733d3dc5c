"""Smooth maps of space, given by where some points go."""

import numpy as np

from shapefilters.core.arrays import Floats, Points, dots, lengths
from shapefilters.core.compute import in_slices, kernel
from shapefilters.core.mesh import Mesh
from shapefilters.core.procrustes.pairwise import fit_rigid
from shapefilters.core.search import Tree
from shapefilters.core.transform import transform

_KNOTS = 1000  # Of a surface's spline. What they miss is restored near the surface.
_CANDIDATES = 20_000
_OPEN = 1e-3  # A direction in which the knots spread less than this share of the widest is not stretched.


@kernel
def _add_cones(points: Points, knots: Floats, weights: Floats, out: Points) -> None:
    for i in range(len(points)):
        x = y = z = 0.0
        for k in range(knots.shape[1]):
            dx, dy, dz = points[i, 0] - knots[0, k], points[i, 1] - knots[1, k], points[i, 2] - knots[2, k]
            distance = np.sqrt(dx * dx + dy * dy + dz * dz)
            x, y, z = x + distance * weights[0, k], y + distance * weights[1, k], z + distance * weights[2, k]
        out[i, 0], out[i, 1], out[i, 2] = out[i, 0] + x, out[i, 1] + y, out[i, 2] + z


class ThinPlateSpline:
    """The map that takes (k, 3) `knots` to their `goals` with the least bending (Bookstein 1989).

    The two may be in different units. `smoothing`, in RMS radii of the knots, lets it miss them.
    Across the plane of coplanar knots it is a similarity. Raises DegenerateInput if they lie on a line.
    """

    def __init__(self, knots: Points, goals: Points, smoothing: float = 1e-6) -> None:
        self.matrix = fit_rigid(knots, goals, scaling=True)
        offsets = knots - (centre := knots.mean(axis=0))
        _, spreads, axes = np.linalg.svd(offsets, full_matrices=False)
        axes = axes[spreads > _OPEN * spreads[0]] / (radius := np.sqrt(dots(offsets, offsets).mean()))
        affine, count = np.column_stack([np.ones(len(knots)), offsets @ axes.T]), len(knots)
        cones = lengths(knots[:, None] - knots) / radius - smoothing * np.eye(count)
        system = np.block([[cones, affine], [affine.T, np.zeros((len(axes) + 1,) * 2)]])
        rest = np.vstack([goals - transform(self.matrix, knots), np.zeros((len(axes) + 1, 3))])
        weights, (shift,), stretch = np.split(np.linalg.solve(system, rest), [count, count + 1])
        self.matrix[:3, :3] += stretch.T @ axes  # (4, 4), now its whole affine part.
        self.matrix[:3, 3] += shift - stretch.T @ axes @ centre
        self._knots, self._weights = np.ascontiguousarray(knots.T), np.ascontiguousarray(weights.T / radius)

    def __call__(self, points: Points) -> Points:
        """Where (n, 3) points go."""
        points = np.ascontiguousarray(points, float)
        out = np.ascontiguousarray(transform(self.matrix, points))
        in_slices(lambda rows: _add_cones(points[rows], self._knots, self._weights, out[rows]), len(points))
        return out


def _farthest_apart(points: Points, count: int) -> tuple[list[int], float]:
    """Up to so many of the points, each the farthest from those before; and the last such distance."""
    chosen, squares = list[int](), np.full(len(points), np.inf)
    while len(chosen) < count and squares.max() > 0:
        chosen.append(int(squares.argmax()))
        spacing, offsets = np.sqrt(squares.max()), points - points[chosen[-1]]
        squares = np.minimum(squares, dots(offsets, offsets))
    return chosen, float(spacing)


class SurfaceWarp:
    """The deformation of a mesh to (n, 3) `fitted` vertices, as a map of the space around it.

    On the surface it is the fit itself. Away from it, it fades into a thin-plate spline of the fit.
    """

    def __init__(self, start: Mesh, fitted: Points) -> None:
        self._start, self._fitted, self._tree = start, fitted, Tree(start)
        used = np.unique(start.faces) if len(start.faces) else np.arange(len(fitted))
        used = used[:: len(used) // _CANDIDATES + 1]
        knots, self._spacing = _farthest_apart(start.vertices[used], _KNOTS)
        self.spline = ThinPlateSpline(start.vertices[used[knots]], fitted[used[knots]])

    def __call__(self, points: Points) -> tuple[Points, Floats]:
        """Where (m, 3) points go, and their (m,) distances from the start. A NaN point stays NaN."""
        moved, distances = np.full(points.shape, np.nan), np.full(len(points), np.nan)
        there = np.isfinite(points).all(axis=1)
        nearest = self._tree.nearest(points[there])
        missed = nearest.interpolate(self._fitted) - self.spline(nearest.interpolate(self._start.vertices))
        fading = np.exp(-((nearest.distance / self._spacing) ** 2))
        moved[there], distances[there] = (
            self.spline(points[there]) + fading[:, None] * missed,
            nearest.distance,
        )
        return moved, distances
