"""Values of many cases at the same vertices, some of which a case may not show, and linear fits to them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Mask
from shapefilters.core.compute import cached

_BLOCK = 256  # Vertices taken at a time: a block's products stay in the cache.
_RANK = 1e-10  # Of a squared length, for columns that were of length 1 before cases were left out.


def whitening(products: Floats) -> Floats:
    """For (..., k, k) products X'X, the W that makes X·W orthonormal, with zero columns beyond its rank."""
    if products.shape[-1] == 1:
        squares, axes = products[..., 0], np.ones_like(products)
    else:
        squares, axes = np.linalg.eigh(products)
    return axes * np.where(squares > _RANK, np.maximum(squares, _RANK) ** -0.5, 0)[..., None, :]


def coordinates(values: Floats) -> Floats:
    """(N, N) coordinates whose rows have the same inner products as those of (N, ...) values."""
    rows = values.reshape(len(values), -1)
    squares, axes = np.linalg.eigh(rows @ rows.T)
    return axes * np.sqrt(np.where(squares > 1e-14 * squares[-1], squares, 0))


@dataclass(frozen=True)
class BlockFit:
    """A linear model at b vertices, each from the cases that show it. They have m patterns of such cases."""

    vertices: Indices  # (b,)
    pattern: Indices  # (b,) Each one's place among the patterns.
    seen: Mask  # (m, N)
    nuisance: Floats  # (m, N, p) Orthonormal axes, zero beyond their rank.
    term: Floats  # (m, N, q) Likewise, for what the term adds.
    residuals: Floats  # (b, N, d) Without the term. Zero where not seen, or where nothing can be tested.
    parts: Floats  # (b, q, d) The residuals along the term's axes.
    to_coefficients: Floats  # (m, q, q) From parts to the coefficients of the term's columns.

    @cached
    def term_rank(self) -> Floats:
        return np.rint((self.term**2).sum(axis=(1, 2)))

    @cached
    def freedom(self) -> Floats:
        """(m,) degrees of freedom of the residuals."""
        return self.seen.sum(axis=1) - np.rint((self.nuisance**2).sum(axis=(1, 2)))

    @cached
    def total(self) -> Floats:
        """(b,) sums of squared residuals."""
        return np.einsum("vsx,vsx->v", self.residuals, self.residuals)

    @cached
    def explained(self) -> Floats:
        return np.einsum("vcx,vcx->v", self.parts, self.parts)

    @cached
    def error(self) -> Floats:
        """(b,) mean squares of what the term leaves too."""
        left = np.maximum(self.total - self.explained, 1e-15 * self.total)
        return left / np.maximum(self.freedom - self.term_rank, 1)[self.pattern]

    def errors(self) -> tuple[Floats, Floats]:
        """The (b, N) squared residuals of the whole model, and their (m, N) shares of a variance."""
        left = self.residuals - self.at_vertices(self.term) @ self.parts
        kept = self.seen - (self.term**2).sum(axis=2) - (self.nuisance**2).sum(axis=2)
        return np.einsum("vsx,vsx->vs", left, left), kept

    def at_vertices(self, of_patterns: Floats) -> Floats:
        return of_patterns if len(of_patterns) == 1 else of_patterns[self.pattern]


@dataclass(frozen=True)
class Sample:
    """(N, n, d) values, zero where they are not `observed`."""

    values: Floats
    observed: Mask  # (N, n)

    @classmethod
    def of(cls, values: Floats, observed: Mask | None = None) -> "Sample":
        """The deviations of (N, n, d) values from each vertex's mean. NaN is not observed."""
        seen = np.isfinite(values @ np.ones(values.shape[2])) & (True if observed is None else observed)
        known = values if seen.all() else np.where(seen[..., None], values, 0)
        mean = known.sum(axis=0) / np.maximum(seen.sum(axis=0), 1)[:, None]
        deviations = known - mean
        deviations[~seen] = 0
        squares = np.einsum("svx,svx->vx", deviations, deviations).sum(axis=1)
        deviations[:, squares <= 1e-24 * len(values) * (mean**2).sum(axis=1)] = 0  # Rounding alone.
        return cls(deviations, seen)

    def of_cases(self, cases: Mask) -> "Sample":
        return self if cases.all() else Sample(self.values[cases], self.observed[cases])

    @cached
    def condensed(self) -> "Sample":
        """A sample with the same sums of squares, in which a few stand for the vertices that all show."""
        count, _, dimensions = self.values.shape
        whole = self.observed.all(axis=0)
        if whole.sum() * dimensions <= count:
            return self
        few = coordinates(self.values if whole.all() else self.values[:, whole])
        few = np.pad(few, ((0, 0), (0, -count % dimensions))).reshape(count, -1, dimensions)
        return Sample(
            np.concatenate([few, self.values[:, ~whole]], axis=1),
            np.concatenate([np.ones(few.shape[:2], bool), self.observed[:, ~whole]], axis=1),
        )

    @cached
    def blocks(self) -> list[tuple[Indices, Indices, Mask]]:
        """Vertices that the same cases show, kept together: the vertices, their patterns, and those."""
        whole = self.observed.all(axis=0)
        partly = np.flatnonzero(~whole)
        partly = partly[np.lexsort(np.packbits(self.observed[:, partly], axis=0))]
        blocks = []
        for vertices in (np.flatnonzero(whole), partly):
            for start in range(0, len(vertices), _BLOCK):
                seen = self.observed[:, (block := vertices[start : start + _BLOCK])].T
                new = np.r_[True, (seen[1:] != seen[:-1]).any(axis=1)]
                blocks.append((block, np.cumsum(new) - 1, seen[new]))
        return blocks

    def fits(self, nuisance: Floats, term: Floats, weights: Floats | None = None) -> Iterator[BlockFit]:
        """Fit (N, p) and (N, q) orthonormal columns to the values, times each case's weight."""
        for vertices, pattern, seen in self.blocks:
            values = self.values.take(vertices, axis=1).transpose(1, 0, 2)
            values = values if weights is None else values * weights[:, None]
            others, own = seen[..., None] * nuisance, seen[..., None] * term
            others = others @ whitening(others.mT @ others)
            own -= others @ (others.mT @ own)
            scaling = whitening(own.mT @ own)
            own = own @ scaling
            each = slice(None) if len(seen) == 1 else pattern
            residuals = values - others[each] @ (others[each].mT @ values)
            fit = BlockFit(vertices, pattern, seen, others, own, residuals, own[each].mT @ residuals, scaling)
            testable = ((fit.term_rank > 0) & (fit.freedom > fit.term_rank))[pattern]
            testable &= fit.total > 1e-20 * np.einsum("vsx,vsx->v", values, values)
            for array in (fit.residuals, fit.parts, fit.total):
                array[~testable] = 0
            yield fit
