"""The default rules: how much each pair counts, and how good a pose is."""

import numpy as np

from shapefilters.core.arrays import Floats, Mask
from shapefilters.core.icp.loop import Model, iterate
from shapefilters.core.icp.pairs import Pairs, pair_up
from shapefilters.core.icp.surface import Surface

WIDTH = 3.0  # A pair this many median distances apart keeps a quarter of its weight.
# In the score, in radii: distances under the first are all as good, and over the second all as bad.
_NEAR, _FAR = 0.01, 0.3
_PER_RADIAN = 0.15  # The distance, in radii, that a radian between two normals counts as.
# Surfaces meet where they are this near, in radii, with this cosine between their normals.
_MEETS, _ALIKE = 0.05, 0.7


def robust_weights(pairs: Pairs, least_width: float = 0.0) -> Floats:
    """(k, n) Geman-McClure weights, less where normals disagree, and none for samples beyond a rim."""
    trust = pairs.covered * np.maximum(pairs.cosines, 0) ** 2
    trusted = trust > 0.25
    ranked = np.sort(np.where(trusted, pairs.distances, np.inf), axis=1)
    width = WIDTH * np.take_along_axis(ranked, trusted.sum(axis=1, keepdims=True) // 2, axis=1)
    return trust / (1 + (pairs.distances / np.maximum(width, least_width + 1e-30)) ** 2) ** 2


class SampledPair:
    """Two surfaces at one level of detail: so many samples of each, matched to the other or to its sketch."""

    def __init__(
        self, source: Surface, reference: Surface, samples: int, *, exact: bool, least_width: float = 0.0
    ) -> None:
        self.source, self.reference, self.least_width = source, reference, least_width
        self.samples = source.samples.spread(samples), reference.samples.spread(samples)
        self.targets = (source.exact, reference.exact) if exact else (source.sketch, reference.sketch)

    def pairs(self, poses: Floats) -> Pairs:
        """The matches in each of (k, 4, 4) poses."""
        return pair_up(poses, self.samples, self.targets, signed=self.source.signed and self.reference.signed)

    def match(self, poses: Floats) -> tuple[Pairs, Floats]:
        """The `pairs`, and their (k, n) weights."""
        pairs = self.pairs(poses)
        return pairs, robust_weights(pairs, self.least_width)

    def refine(self, poses: Floats, model: Model, steps: int, tolerance: float) -> tuple[Floats, Mask]:
        """The (k, 4, 4) poses after at most so many steps, and (k,) whether each has converged."""
        centre, radius = self.reference.centre, self.reference.radius
        return iterate(poses, self.match, model, centre, radius, steps=steps, tolerance=tolerance)

    def overlaps(self, pairs: Pairs) -> list[float]:
        """The share of the source, and of the reference, that meets the other surface in one pose."""
        radius = np.sqrt(pairs.middles[0].var(axis=0).sum())
        meets = (pairs.distances[0] < _MEETS * radius) & (pairs.cosines[0] > _ALIKE) & (pairs.covered[0] > 0)
        return [float(half.mean()) for half in np.split(meets, [len(self.samples[0].points)])]

    def scores(self, poses: Floats) -> Floats:
        """The (k,) geometric mean gaps between the surfaces in (k, 4, 4) poses, in radii. Lower is better.

        It rewards a close fit of one part as well as a loose fit of the whole.
        """
        pairs = self.pairs(poses)
        radius = np.minimum(self.source.radius * np.cbrt(np.abs(np.linalg.det(poses))), self.reference.radius)
        squares = (pairs.distances / radius[:, None]) ** 2 + _PER_RADIAN**2 * 2 * (1 - pairs.cosines)
        return np.exp(np.log(np.minimum(squares, _FAR**2) + _NEAR**2).mean(axis=1) / 2)
