"""Random coefficients of a model, from a normal distribution and within limits on measures of the shape."""

from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats

_LEADING = 20  # So many directions of the distribution predict a measure.
_MARGIN = 2.5  # Draws reach beyond a limit by so many errors of that prediction.
_SWEEPS = 100


@dataclass(frozen=True)
class Normal:
    """Coefficients as `centre + draws @ axes`, for standard normal draws."""

    centre: Floats  # (k,)
    axes: Floats  # (r, k), those that move the shape most first

    @classmethod
    def standard(cls, modes: int) -> "Normal":
        return cls(np.zeros(modes), np.eye(modes))

    @classmethod
    def of_group(cls, scores: Floats, variances: Floats) -> "Normal":
        """The distribution with the mean and covariance of some cases' (N, k) scores."""
        _, spreads, axes = np.linalg.svd(scores - scores.mean(axis=0), full_matrices=False)
        axes = (spreads[:, None] * axes)[: len(scores) - 1] / np.sqrt((len(scores) - 1) * variances)
        return cls(scores.mean(axis=0) / np.sqrt(variances), axes)

    def __call__(self, draws: Floats) -> Floats:
        return self.centre + draws @ self.axes


@dataclass(frozen=True)
class Forecast:
    """d measures, as linear functions of the draws. It aims the draws; the shapes are measured anyway."""

    usual: Floats  # (d,)
    slopes: Floats  # (d, r)
    errors: Floats  # (d,) RMS

    @staticmethod
    def trials_for(directions: int) -> int:
        """How many measured shapes a first forecast needs."""
        return 2 * min(directions, _LEADING) + 10

    @classmethod
    def fit(cls, draws: Floats, measures: Floats, recent: int) -> "Forecast":
        """From (N, r) draws and their (N, d) measures. It is made right for the `recent` last of them."""
        design = np.column_stack([np.ones(len(draws)), draws[:, :_LEADING]])
        weights = np.linalg.lstsq(design, measures, rcond=None)[0]
        misses = (measures - design @ weights)[-recent:]
        slopes = np.pad(weights[1:].T, ((0, 0), (0, draws.shape[1] + 1 - len(weights))))
        freedom = max(len(draws) - len(weights), 1) / len(draws)
        return cls(weights[0] + misses.mean(axis=0), slopes, misses.std(axis=0) / np.sqrt(freedom))

    @property
    def spreads(self) -> Floats:
        """(d,) each measure's standard deviation."""
        return np.sqrt((self.slopes**2).sum(axis=1) + self.errors**2) + 1e-9 * np.abs(self.usual) + 1e-100

    def rarity(self, limits: Floats) -> Floats:
        """(d,) how many standard deviations each measure must go to come within its (d, 2) limits."""
        return np.abs(np.clip(self.usual, *limits.T) - self.usual) / self.spreads

    def draws_within(self, limits: Floats, count: int, rng: np.random.Generator) -> Floats:
        """(count, r) standard normal draws whose forecast is within or near the limits, by Gibbs sampling."""
        from scipy.stats import truncnorm

        slopes = self.slopes / self.spreads[:, None]
        low, high = (limits.T + np.outer([-_MARGIN, _MARGIN], self.errors) - self.usual) / self.spreads
        precision = np.linalg.inv(slopes @ slopes.T + 1e-6 * np.eye(len(slopes)))
        aims = np.tile(np.clip(0, low, high), (count, 1))
        for _ in range(_SWEEPS if len(slopes) > 1 else 1):
            for i, row in enumerate(precision):
                centres, spread = aims[:, i] - aims @ row / row[i], row[i] ** -0.5
                bounds = (low[i] - centres) / spread, (high[i] - centres) / spread
                aims[:, i] = centres + spread * truncnorm.ppf(rng.random(count), *bounds)
        draws = rng.standard_normal((count, slopes.shape[1]))
        return draws + (aims - draws @ slopes.T) @ precision @ slopes
