"""Landmarks on surfaces: whether they lie there, and where they lie on a corresponding one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Mask, Points, lengths
from shapefilters.core.mesh import Mesh
from shapefilters.core.search import Tree

# In RMS radii. Decimation leaves a landmark up to 0.025 from its surface, and half of them within 0.005.
_OFF, _TYPICAL = 0.05, 0.02
_ELSEWHERE = 0.25  # Carried to one skull, a landmark lies up to 0.21 from its namesakes, and mostly 0.02.
_FACTORS = (10, 1000, 100, 25.4)  # Between millimetres and centimetres, metres or inches.
_SIGNS = {
    "": (1, 1, 1),
    "RAS": (-1, -1, 1),
    "mirror x": (-1, 1, 1),
    "mirror y": (1, -1, 1),
    "mirror z": (1, 1, -1),
}


def present(points: Points) -> Mask:
    return np.isfinite(points.sum(axis=-1))


@dataclass(frozen=True)
class Repair:
    """A slip that explains why landmarks are off their surface. Multiplying by `factors` undoes it."""

    factors: Floats
    cause: str


def _cause(signs: str, factor: float) -> str:
    causes = []
    if signs == "RAS":
        causes.append("one of them is in RAS and the other in LPS")
    elif signs:
        causes.append(f"one of them is mirrored in {signs[-1]}")
    if factor != 1:
        causes.append(f"their units differ (the landmarks fit when multiplied by {factor:.4g})")
    return ", and ".join(causes)


class Ground:
    """A surface that landmarks should lie on."""

    def __init__(self, mesh: Mesh) -> None:
        self.tree, self.radius = Tree(mesh), mesh.radius

    def gaps(self, points: Points) -> Floats:
        """Each landmark's distance from the surface; NaN for a missing one."""
        gaps, there = np.full(len(points), np.nan), present(points)
        gaps[there] = self.tree.nearest(points[there]).distance
        return gaps

    def strays(self, points: Points) -> Mask:
        """The landmarks that are off the surface."""
        return self.gaps(points) > _OFF * self.radius

    def misfit(self, points: Points) -> float:
        """The median gap, in units of the largest that landmarks of this surface would have."""
        return float(np.median(self.gaps(points[present(points)])) / (_TYPICAL * self.radius))

    def holds(self, points: Points, rivals: Iterable[Points] = ()) -> bool:
        """Whether landmarks belong to this surface, rather than other specimens' sets, the `rivals`.

        Smoothing a scan after they were picked leaves those on cusps up to 0.04 radii above it. So a little
        off is no fault, unless a slip or a rival explains it.
        """
        if (misfit := self.misfit(points)) <= 1:
            return True
        if misfit > _OFF / _TYPICAL or self.repair(points):
            return False
        return all(self.misfit(rival) > min(1, misfit / 2) for rival in rivals)

    def repair(self, points: Points) -> Repair | None:
        """The change of axes and unit, if there is one, that lays the landmarks on the surface."""
        spread = lengths(np.nanstd(points, axis=0))
        factors = [1, *_FACTORS, *(1 / factor for factor in _FACTORS)]
        # Shrunk to a dot, any landmarks lie on a surface that passes through the origin.
        trials = [(s, f) for s in _SIGNS for f in factors if f >= 1 or f * spread > _OFF * self.radius]
        misfits = [self.misfit(points * _SIGNS[signs] * factor) for signs, factor in trials]
        signs, factor = trials[int(np.argmin(misfits))]
        return Repair(np.multiply(_SIGNS[signs], factor), _cause(signs, factor)) if min(misfits) < 1 else None


def carried(points: Points, source: Mesh, targets: Sequence[Points]) -> Floats:
    """(N, k, 3) where landmarks on a mesh lie on each of N others, given by their corresponding vertices."""
    there, found = present(points), np.full((len(targets), *points.shape), np.nan)
    nearest = Tree(source).nearest(points[there])
    found[:, there] = [nearest.interpolate(vertices) for vertices in targets]
    return found


def misplaced(sets: Floats, radius: float) -> Mask:
    """Of (N, k, 3) sets on one surface, the landmarks that lie far from most others of their name."""
    others = np.maximum(present(sets).sum(axis=0) - 1, 0)
    reach = _ELSEWHERE * radius * np.where(others > 1, 1, 2)  # Just two may err in opposite directions.
    return 2 * np.array([(lengths(sets - own) > reach).sum(axis=0) for own in sets]) > others


def procrustes_distances(shapes: Floats) -> Floats:
    """The (N, N) RMS distances between the points of (N, k, 3) superimposed sets."""
    return np.sqrt([((shapes - shape) ** 2).sum(axis=2).mean(axis=1) for shape in shapes])
