"""Permutation tests of shape on groups or covariates, for the whole shape and at each vertex.

The statistic is Goodall's F: the squared displacement that a term explains, over what no term does. What
the term adds to the other variables is permuted, and the model is fitted again (Smith's scheme), so a case
keeps its holes. A vertex is judged against the largest statistic over all vertices in each permutation,
which controls the family-wise error.

Where the spread differs between groups or along a covariate, cases cannot be exchanged. Each is then divided
by its spread, and the spreads are estimated anew in every permutation, as in a permuted Welch test.
"""

from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Mask, dots
from shapefilters.core.statistics.design import Design, Stratum
from shapefilters.core.statistics.sample import Sample, whitening
from shapefilters.core.statistics.vertex_maps import VertexTests
from shapefilters.core.statistics.whole_shape import WholeShape

_TIE = 1 - 1e-5  # A relabelling that gives the same split must count, whatever the rounding.
_NUMBERS = 4_000_000  # In the permuted axes that are held at a time.
_TRIALS = 199  # Permutations that show how far the spreads differ by chance.
_EQUAL_SPREADS = 0.6  # Spreads that differ less than in this share of those are pooled.


@dataclass(frozen=True)
class Association:
    f: float
    r_squared: float  # Of the variance that the adjusting terms leave.
    p: float
    z: float  # The effect size: how many standard deviations log F lies above its permuted values.
    sum_of_squares: float
    error_sum_of_squares: float
    freedom: int
    error_freedom: int
    stratum: Stratum
    weighted: bool  # Whether p allows for unequal spreads.
    # These are empty unless a map was asked for, and NaN where too few cases show a vertex.
    vertex_f: Floats
    vertex_p: Floats  # Family-wise.
    effects: Floats  # (columns, n, d): the displacement for one unit of each column of the term.


def indicators(groups: Indices) -> Floats:
    """A column for each group but the first."""
    return (groups[:, None] == np.unique(groups)[1:]).astype(float)


def holm(p_values: Floats) -> Floats:
    """Holm's adjustment for making several tests."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def _rank_in(null: Floats, values: Floats) -> Floats:
    return (1 + len(null) - np.searchsorted(np.sort(null), values * _TIE)) / (1 + len(null))


def _permuted(design: Design, count: int, rng: np.random.Generator) -> tuple[Floats, Indices, Indices]:
    """The orthonormal axes and the cells of the distinct ones among random rearrangements, and the place
    of each rearrangement among those. A small study has few.
    """
    axes, cells = design.rearranged(count, rng)
    probe = np.random.default_rng(0).random(axes[0].size + cells.shape[1])
    keys = axes.reshape(count, -1) @ probe[cells.shape[1] :] + cells @ probe[: cells.shape[1]]
    _, distinct, places = np.unique(keys.round(11), return_index=True, return_inverse=True)
    flat = axes[distinct].reshape(-1, axes.shape[2])
    axes = (flat - flat @ design.nuisance @ design.nuisance.T).reshape(len(distinct), *axes.shape[1:])
    return whitening(axes @ axes.mT).mT @ axes, cells[distinct], places


def _weights(whole: WholeShape, design: Design) -> Floats | None:
    """A weight for each row that evens out the spreads, or None if the term's error is as with equal ones."""
    if design.graded:
        along = whole.variances_along(design)
        return None if along is None else along**-0.5
    if not design.cells.any():
        return None
    variances, factor = whole.spreads(design.term.T[None], design.cells[None])
    axes, cells, places = _permuted(design, _TRIALS, np.random.default_rng(0))
    by_chance = np.quantile(np.abs(np.log(whole.spreads(axes, cells)[1][places])), _EQUAL_SPREADS)
    return variances[0, design.cells] ** -0.5 if abs(np.log(factor[0])) > by_chance + 1e-3 else None


def vertex_fits(sample: Sample, design: Design) -> tuple[Floats, Floats]:
    """The (n,) F and the (columns, n, d) effects for a sample of the design's rows, by least squares."""
    _, vertices, dimensions = sample.values.shape
    f, effects = np.empty(vertices), np.empty((vertices, len(design.to_effects), dimensions))
    for fit in sample.fits(design.nuisance, design.term):
        rank = fit.term_rank[fit.pattern]
        f[fit.vertices] = fit.explained / np.where(fit.total > 0, rank * fit.error, np.nan)
        known = np.where((fit.total > 0) & (rank == design.term.shape[1]), 1, np.nan)[:, None, None]
        effects[fit.vertices] = known * (fit.at_vertices(design.to_effects @ fit.to_coefficients) @ fit.parts)
    return f, effects.transpose(1, 0, 2)


def permutation_test(
    design: Design, whole_sample: Sample, vertex_sample: Sample | None, *, permutations: int, seed: int
) -> Association:
    """Test a design on a sample of N cases, which may be condensed. Given its vertices, also map it."""
    rows, (count, terms) = design.rows_of(whole_sample), design.term.shape
    plain = whole = WholeShape.of(rows.fits(design.nuisance, design.term), count)
    vertex_f: Floats = np.empty(0)
    effects: Floats = np.empty((0, 0, 0))
    ordinary, weights, vertex_p, local = design, _weights(plain, design), vertex_f, None
    if weights is not None:
        design = design.weighted(weights)
        whole = WholeShape.of(rows.fits(design.nuisance, design.term, weights), count)
    if vertex_sample is not None:
        rows = design.rows_of(vertex_sample)
        vertex_f, effects = vertex_fits(rows, ordinary)
        uneven = design.cells * (weights is not None or not design.graded)  # Bands matter only with a trend.
        local = VertexTests(rows.fits(design.nuisance, design.term, weights), uneven, len(vertex_f))

    def factors(axes: Floats, cells: Indices) -> Floats:
        return np.ones(len(axes)) if weights is None else whole.spreads(axes, cells)[1]

    rng, step, ratios, maxima = np.random.default_rng(seed), max(_NUMBERS // design.term.size, 1), [], []
    for start in range(0, permutations, step):
        axes, cells, places = _permuted(design, min(step, permutations - start), rng)
        factor = factors(axes, cells)
        ratios.append((whole.ratios(axes) / factor)[places])
        maxima += [(local.largest(axes) / factor)[places]] if local else []
    factor = factors(design.term.T[None], design.cells[None])
    ratio, null = whole.ratios(design.term.T[None]) / factor, np.concatenate(ratios)
    if local:
        ranks = _rank_in(np.concatenate(maxima), local.statistics / factor)
        vertex_p = np.where(np.isnan(local.statistics), np.nan, ranks)
    logs = np.log(np.maximum(np.r_[ratio, null], 1e-6))
    return Association(
        f=plain.explained / terms / plain.error,
        r_squared=plain.explained / float(np.trace(plain.products)),
        p=float(_rank_in(null, ratio)[0]),
        z=float((logs[0] - logs.mean()) / max(logs.std(), 1e-9)),
        sum_of_squares=plain.explained,
        error_sum_of_squares=max(float(np.trace(plain.products)) - plain.explained, 0),
        freedom=terms,
        error_freedom=design.freedom,
        stratum=design.stratum,
        weighted=weights is not None,
        vertex_f=vertex_f,
        vertex_p=vertex_p,
        effects=effects,
    )


def associate(
    shapes: Floats,
    term: Floats,
    *,
    adjust: Floats | None = None,
    observed: Mask | None = None,
    subjects: Indices | None = None,
    permutations: int = 10_000,
    seed: int = 0,
    vertex_map: bool = True,
) -> Association:
    """Test (N, n, d) superimposed shapes, or other values, on the (N, q) columns of a term, given `adjust`.

    Each vertex is tested on the cases in which it is `observed`, an (N, n) mask. Cases that have the same
    number in the (N,) `subjects` are of one person or animal. A column of two values marks a group.
    """
    sample, design = Sample.of(shapes, observed), Design.of(term, adjust, subjects=subjects)
    return permutation_test(
        design, sample.condensed, sample if vertex_map else None, permutations=permutations, seed=seed
    )


def vertex_variances(shapes: Floats, observed: Mask | None = None) -> Floats:
    """The trace of each vertex's covariance over the shapes observed there; NaN for fewer than two."""
    seen = np.ones(shapes.shape[:2]) if observed is None else observed.astype(float)
    counts = seen.sum(axis=0)
    mean = np.einsum("sv,svx->vx", seen, shapes) / np.maximum(counts, 1)[:, None]
    squares = sum(
        weight * dots(shape - mean, shape - mean) for weight, shape in zip(seen, shapes, strict=True)
    )
    return squares / np.where(counts > 1, counts - 1, np.nan)
