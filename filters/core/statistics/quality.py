"""How good a model is (Davies 2002), and how unusual a new shape.

Distances are RMS distances between corresponding points. They are the same between the shapes as
between their scores, so nothing here touches a vertex.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Mask, dots
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.statistics.pca import ShapeModel, principal_scores

_ALL_LEFT_OUT = 400  # With more shapes, so many fewer are left out that it takes no longer,
_FEWEST_LEFT_OUT = 20  # down to this number.
_SPECIFICITY_WORK = 2e9  # Samples × shapes × modes; beyond it, fewer samples are drawn.


@dataclass(frozen=True)
class Quality:
    """Curves over the number of modes used: 1, 2, … k."""

    compactness: Floats
    generalisation: Floats  # The root of the mean squared error of rebuilding a left-out shape.
    specificity: Floats  # The root of the mean squared distance from a random shape to the nearest real one.
    left_out: int
    samples: int


def scores_within(model: ShapeModel, region: Mask) -> Floats:
    """The training shapes' scores in the model of some of their points alone."""
    rows = model.basis[np.repeat(region, 3)].astype(float)
    return principal_scores(model.scores @ (rows.T @ rows) @ model.scores.T)


def _folds(scores: Floats) -> Iterator[tuple[Floats, Floats, float]]:
    """For a left-out shape: the others' variances, its scores on their modes, and its squared offset."""
    count = len(scores)
    folds = min(count, max(round(_ALL_LEFT_OUT**4 / count**3), _FEWEST_LEFT_OUT))
    scatter, stretch = scores.T @ scores, count / (count - 1)
    for own in scores[np.linspace(0, count - 1, folds).round().astype(int)]:
        squares, axes = np.linalg.eigh(scatter - stretch * np.outer(own, own))
        real = np.flatnonzero(squares > 1e-11 * scatter.max())[::-1]
        yield squares[real] / (count - 2), stretch * own @ axes[:, real], stretch**2 * (own @ own)


def judge(scores: Floats, point_count: int, *, samples: int = 1000, seed: int = 0) -> Quality:
    """The three curves of the model in which N shapes of `point_count` points have (N, k) scores."""
    count, modes = scores.shape
    if count < 3:
        raise DegenerateInput("Judging a model needs at least 3 shapes.")
    variances = (scores**2).sum(axis=0) / (count - 1)
    errors = np.array(
        [total - np.cumsum(np.pad(own**2, (0, modes - len(own)))) for _, own, total in _folds(scores)]
    )

    samples = min(samples, max(int(_SPECIFICITY_WORK / scores.size), 100))
    draws = np.random.default_rng(seed).standard_normal((modes, samples)) * np.sqrt(variances)[:, None]
    distances, nearest = np.tile(dots(scores, scores), (samples, 1)), []
    for draw, mode in zip(draws[:, :, None], scores.T, strict=True):
        distances += draw * (draw - 2 * mode)
        nearest.append(distances.min(axis=1).mean())

    generalisation, specificity = np.sqrt(np.clip([errors.mean(axis=0), nearest], 0, None) / point_count)
    return Quality(np.cumsum(variances) / variances.sum(), generalisation, specificity, len(errors), samples)


def _distance(variances: Floats, scores: Floats, total: float, modes: int) -> float:
    """Mahalanobis distance over the first modes. All that lies off them counts like the last of them."""
    variances, scores = variances[:modes], scores[:modes]
    return float(np.sqrt(scores**2 @ (1 / variances) + max(total - scores @ scores, 0) / variances[-1]))


def unusualness(model: ShapeModel, scores: Floats, squared_offset: float) -> tuple[float, float]:
    """A new shape's distance from the mean, in SD, and the chance that one like the model's lies as far.

    The chance is its rank among the training shapes, each measured by the model of the others. So
    it assumes no distribution, and is never below 1 / (N + 1). It is NaN unless 4 or more are known.
    """
    modes = max(min(model.modes_for(0.95), model.case_count // 3), 1)
    distance = _distance(model.variances, scores, squared_offset, modes)
    if len(model.scores) < 4:
        return distance, np.nan
    known = np.array([_distance(*fold, modes) if len(fold[0]) else np.inf for fold in _folds(model.scores)])
    return distance, float((1 + (known >= distance).sum()) / (1 + len(known)))
