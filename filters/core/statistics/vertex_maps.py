"""The statistic at each vertex, and its largest value over the vertices after each rearrangement."""

from collections.abc import Iterable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from shapefilters.core.arrays import Floats, Indices, dots
from shapefilters.core.compute import thread_map
from shapefilters.core.statistics.sample import BlockFit

Singles = NDArray[np.float32]

_ROWS = 512  # Axes taken at a time: their products with a block of vertices stay in the cache.
_BEYOND_CHANCE = 2.5  # Standard deviations.


def _local_factors(fit: BlockFit, cells: Indices) -> Floats:
    """By what factor each vertex's pooled variance understates the term's error, because a cell varies more
    there than elsewhere. It is 1 unless that is beyond chance.
    """
    (squares, kept), leverage = fit.errors(), (fit.term**2).sum(axis=2)
    counted, members = kept > 1e-6, np.eye(cells.max() + 1)[cells]
    of_cells = ((counted * leverage) @ members / np.maximum(counted @ members, 1))[:, cells] * counted
    equal, uneven = (w / np.maximum(w.sum(axis=1, keepdims=True), 1e-300) for w in (counted, of_cells))
    squares *= fit.at_vertices(counted / np.maximum(kept, 1e-6))
    squares /= np.maximum(dots(squares, fit.at_vertices(equal)), 1e-300)[:, None]
    variance = np.median(dots((squares - 1) ** 2, fit.at_vertices(equal)))
    by_chance = np.sqrt(variance * ((uneven - equal) ** 2).sum(axis=1))[fit.pattern]
    factors = dots(squares, fit.at_vertices(uneven))
    return np.where(factors > 1 + _BEYOND_CHANCE * by_chance, factors, 1)


class _Block:
    """A block's residuals at unit length, in single precision."""

    def __init__(self, fit: BlockFit) -> None:
        rows, self.dimensions = fit.residuals.shape[1:]
        scales = np.sqrt(fit.freedom[fit.pattern] / np.where(fit.total > 0, fit.total, np.inf))
        units = (fit.residuals * scales[:, None, None]).astype(np.float32)
        self.units = units.transpose(1, 2, 0).reshape(rows, -1)
        self.pattern, self.whole = fit.pattern, fit.seen.all()
        self.seen = fit.seen.T.astype(np.float32)
        self.nuisance = fit.nuisance.transpose(1, 2, 0).reshape(rows, -1).astype(np.float32)

    def largest(self, axes: Singles) -> Singles:
        flat = axes.reshape(-1, axes.shape[2])
        parts = (flat @ self.units).reshape(len(flat), self.dimensions, -1)
        squares = np.einsum("pxv,pxv->pv", parts, parts)
        if not self.whole:  # An axis is shorter over the cases that show a vertex.
            taken = (flat @ self.nuisance).reshape(len(flat), -1, self.seen.shape[1])
            lengths = flat**2 @ self.seen - np.einsum("pcm,pcm->pm", taken, taken)
            squares *= (1 / np.maximum(lengths, 1e-5)).take(self.pattern, axis=1)
        if axes.shape[1] > 1:
            squares = squares.reshape(*axes.shape[:2], -1).sum(axis=1)
        return squares.max(axis=1)


class VertexTests:
    """The term's sum of squares at each vertex, over the mean square of the model without it.

    Unlike F this is bounded, so a vertex that few cases show does not decide the largest value.
    """

    def __init__(self, fits: Iterable[BlockFit], cells: Indices, vertices: int) -> None:
        self.statistics, self._blocks = np.full(vertices, np.nan), []
        for fit in fits:
            factor = _local_factors(fit, cells) if cells.any() else 1
            total = np.where(fit.total > 0, fit.total, np.nan)
            self.statistics[fit.vertices] = fit.explained / total * fit.freedom[fit.pattern] / factor
            self._blocks.append(_Block(fit))

    def largest(self, axes: Floats) -> Floats:
        """For (P, q, R) orthonormal axes of the term, the (P,) largest statistics."""

        def over(block: _Block, singles: Singles) -> Singles:
            step = max(_ROWS // singles.shape[1], 1)
            return np.concatenate(
                [block.largest(singles[i : i + step]) for i in range(0, len(singles), step)]
            )

        return np.max(thread_map(partial(over, singles=axes.astype(np.float32)), self._blocks), axis=0)
