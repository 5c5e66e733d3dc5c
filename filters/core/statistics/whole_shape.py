"""The statistic of the whole shape, from two (R, R) matrices, whatever the number of vertices."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Indices
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.statistics.sample import BlockFit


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

    def row_variances(self) -> Floats:
        """(R,) each row's own variance, relative to the pooled one. It takes no account of the term."""
        squares, freedom = (np.diag(m) / np.trace(m) + self._prior for m in (self.products, self.expected))
        return squares / freedom

    def spreads(self, axes: Floats, cells: Indices) -> tuple[Floats, Floats]:
        """For (P, q, R) axes of the term and (P, R) cells: each cell's variance relative to the pooled one,
        (P, cells), and the (P,) factors by which the pooled one understates the term's error.
        """
        found, chance = self._mapped(axes)
        count = cells.max() + 1
        places = (cells + count * np.arange(len(cells))[:, None]).ravel()

        def by_cell(values: Floats) -> Floats:
            return np.bincount(places, np.maximum(values, 0).ravel(), count * len(cells)).reshape(-1, count)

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
