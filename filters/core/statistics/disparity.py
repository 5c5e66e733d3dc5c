"""How much the shapes of each group vary, and whether that differs (Anderson's test of dispersions)."""

import numpy as np

from shapefilters.core.arrays import Floats
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.statistics.association import associate, indicators
from shapefilters.core.statistics.design import Design
from shapefilters.core.statistics.sample import Sample

_FEWEST = 3  # The two cases of a group are equally far from its mean.


def disparity(
    design: Design, sample: Sample, members: Floats, vertices: int, *, permutations: int, seed: int
) -> tuple[Floats, float]:
    """The Procrustes variance of each group, and the p for a difference between those of three or more.

    `members` is (N, groups), and 1 where a case is in a group. A variance is the mean squared distance of a
    vertex from its fitted place; the sample, which may be condensed, stands for so many `vertices`. A case
    with holes is judged against what the others show in the same places.
    """
    found, expected, pooled = np.zeros(len(design.term)), np.zeros(len(design.term)), 0.0
    for fit in design.rows_of(sample).fits(design.nuisance, design.term):
        squares, kept = fit.errors()
        found += squares.sum(axis=0)
        expected += np.bincount(fit.pattern, fit.error) @ kept
        pooled += fit.error.sum()
    inside = (members if design.mixing is None else design.mixing @ members) > 0.999
    inside &= (expected > 1e-6 * pooled)[:, None]
    variances = found / np.maximum(expected, 1e-6 * pooled) * pooled / vertices
    counts = inside.sum(axis=0)
    means = variances @ inside / np.where(counts > 1, counts, np.nan)
    rows = inside[:, counts >= _FEWEST].any(axis=1)
    if (counts >= _FEWEST).sum() < 2:
        return means, np.nan
    distances, groups = np.sqrt(variances[rows, None, None]), indicators(inside[rows].argmax(axis=1))
    try:
        return means, associate(distances, groups, permutations=permutations, seed=seed, vertex_map=False).p
    except DegenerateInput:
        return means, np.nan
