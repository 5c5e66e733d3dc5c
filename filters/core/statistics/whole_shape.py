"""The statistic of the whole shape, from two (R, R) matrices, whatever the number of vertices."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from shapefilters.core.arrays import Floats, Indices
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.statistics.design import Design, axes_of
from shapefilters.core.statistics.sample import BlockFit

_NO_TREND = 0.1  # The p above which spreads along a covariate are pooled. Weights would only cost power.
_TREND_FREEDOM = 3  # The degrees of freedom that the trend counts for, beside those of a row itself.


def _left_by(axes: Floats, mapped: Floats, matrix: Floats) -> Floats:
    """The (P, R) diagonals of a matrix once (P, q, R) axes are projected out. `mapped` is axes · matrix."""
    return np.diag(matrix) + (axes * ((mapped @ axes.mT) @ axes - 2 * mapped)).sum(axis=1)


@dataclass(frozen=True)
class WholeShape:
    """Sums over all vertices, for the residuals of the model without the term."""

    products: Floats  # (R, R) The inner products of the rows.
    expected: Floats  # (R, R) What they would be by chance, with the same holes and equal spreads.
    explained: float  # The term's sum of squares.
    error: float  # The mean square that it leaves.

    @classmethod
    def of(cls, fits: Iterable[BlockFit], rows: int) -> "WholeShape":
        products, expected, explained, error = np.zeros((rows, rows)), np.zeros((rows, rows)), 0.0, 0.0
        for fit in fits:
            flat = fit.residuals.transpose(1, 0, 2).reshape(rows, -1)
            variances = np.bincount(fit.pattern, fit.total) / np.maximum(fit.freedom, 1)
            fitted = (np.sqrt(variances)[:, None, None] * fit.nuisance).transpose(1, 0, 2).reshape(rows, -1)
            products += flat @ flat.T
            expected += np.diag(variances @ fit.seen) - fitted @ fitted.T
            explained, error = explained + fit.explained.sum(), error + fit.error.sum()
        if not error > 0:
            raise DegenerateInput("Nothing varies at the vertices that enough cases show.")
        return cls(products, expected, float(explained), float(error))

    def _mapped(self, axes: Floats) -> tuple[Floats, Floats]:
        flat = axes.reshape(-1, axes.shape[2])
        return (flat @ self.products).reshape(axes.shape), (flat @ self.expected).reshape(axes.shape)

    @property
    def _prior(self) -> float:
        """One degree of freedom, as a share of all. A row has several."""
        return float((self.products**2).sum() / np.trace(self.products) ** 2 / len(self.products))

    def variances_along(self, design: Design) -> Floats | None:
        """Each row's relative variance, or None if that has no trend along the model's columns.

        A row's own variance counts for more, the more dimensions it varies in; the trend's for the rest.
        """
        rows, axes = len(design.term), design.term.T[None]
        left, freedom = (
            np.maximum(_left_by(axes, mapped, matrix)[0] / np.trace(matrix), 1e-12)
            for mapped, matrix in zip(self._mapped(axes), (self.products, self.expected), strict=True)
        )
        spreads = np.sqrt(left / freedom)
        curve = axes_of(np.hstack([design.nuisance, design.term]), np.full((rows, 1), rows**-0.5))
        trend, count = curve @ (curve.T @ spreads), curve.shape[1]
        scatter = max(rows * spreads.var() - trend @ trend, 1e-12) / max(rows - count - 1, 1)
        if not fdtrc(count, rows - count - 1, trend @ trend / count / scatter) <= _NO_TREND:
            return None
        fitted = np.maximum(1 + trend / spreads.mean(), 0.5) ** 2
        fitted /= np.average(fitted, weights=freedom)
        own, shares = (np.diag(matrix) / np.trace(matrix) for matrix in (self.products, self.expected))
        return (own + _TREND_FREEDOM * self._prior * fitted) / (shares + _TREND_FREEDOM * self._prior)

    def spreads(self, axes: Floats, cells: Indices) -> tuple[Floats, Floats]:
        """For (P, q, R) axes of the term and (P, R) cells: each cell's variance relative to the pooled one,
        (P, cells), and the (P,) factors by which the pooled one understates the term's error.
        """
        found, chance = self._mapped(axes)
        count = cells.max() + 1
        places = (cells + count * np.arange(len(cells))[:, None]).ravel()

        def by_cell(values: Floats) -> Floats:
            sums = np.bincount(places, np.maximum(values, 0).ravel(), count * len(cells))
            return np.asarray(sums, float).reshape(-1, count)

        squares, freedom = (
            (sums := by_cell(left) + 1e-12 * np.trace(self.products)) / sums.sum(axis=1, keepdims=True)
            for left in (_left_by(axes, found, self.products), _left_by(axes, chance, self.expected))
        )
        variances = (squares + self._prior) / (freedom + self._prior)  # Each gets one at the pooled variance.
        leverages = by_cell((axes * chance).sum(axis=1)) + 1e-12 * np.trace(self.products)
        return variances, (leverages * variances).sum(axis=1) / leverages.sum(axis=1)

    def ratios(self, axes: Floats) -> Floats:
        """(P,) F ratios for (P, q, R) orthonormal axes of the term. With no holes, they are Goodall's."""
        found, chance = (np.einsum("pcr,pcr->p", axes, mapped) for mapped in self._mapped(axes))
        total = np.trace(self.products)  # Also that of `expected`.
        floor = 1e-13 * total
        return found / np.maximum(chance, floor) * (total - chance) / np.maximum(total - found, floor)
