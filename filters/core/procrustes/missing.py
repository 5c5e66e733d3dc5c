"""The vertices that a shape does not show, estimated from those that it does and from other shapes."""

from collections.abc import Sequence

import numpy as np

from shapefilters.core.arrays import Floats, Mask, Matrix, Points
from shapefilters.core.compute import thread_map
from shapefilters.core.procrustes.generalised import fit_to_mean
from shapefilters.core.procrustes.pairwise import fit_rigid
from shapefilters.core.search import Tree
from shapefilters.core.transform import transform

_SAMPLES = 1500  # Observed vertices that stand for all.
_INDEPENDENT = 50  # Neighbours err together, so a surface is worth about so many separate measurements.
_ROUNDS, _SETTLED = 40, 1e-7
_PASSES = 2  # In the second, the other shapes have been filled in too.


def _regress(
    shape: Points, observed: Mask, mean: Points, modes: Floats, *, scaling: bool
) -> tuple[Matrix, Floats]:
    """The pose of an (n, 3) shape, and the k weights, with which mean + Σ wᵢ·modesᵢ best meets what it shows.

    The (k, n, 3) modes are one standard deviation long. The weights shrink as far as the modes miss the
    shape, so one that the modes can make gets exactly its own.
    """
    rows = np.flatnonzero(observed)
    rows = rows[:: -(-len(rows) // _SAMPLES)]
    points, mean, part = (
        shape[rows],
        mean[rows],
        modes[:, rows].reshape(len(modes), 3 * len(rows)).astype(float),
    )
    matrix, weights = fit_to_mean(points, mean, scaling=scaling), np.zeros(len(modes))
    gram, model = part @ part.T, mean
    for _ in range(_ROUNDS):
        moved = transform(matrix, points)
        arms = moved - moved.mean(axis=0)
        motions = [*(np.cross(axis, arms) for axis in np.eye(3)), *(0 * arms + axis for axis in np.eye(3))]
        free = np.linalg.qr(np.reshape(motions + [arms] * scaling, (6 + scaling, -1)).T)[0]
        shared, offsets = part @ free, (moved - mean).ravel()
        noise = ((moved - model) ** 2).sum() / _INDEPENDENT + 1e-12 * (arms**2).sum()
        system = gram - shared @ shared.T + noise * np.eye(len(gram))
        before, weights = weights, np.linalg.solve(system, part @ offsets - shared @ (offsets @ free))
        model = mean + (weights @ part).reshape(-1, 3)
        matrix = np.linalg.inv(fit_rigid(model, points, scaling=scaling))
        if np.abs(weights - before).max(initial=0) < _SETTLED:
            break
    return matrix, weights


def estimated(shape: Points, observed: Mask, mean: Points, modes: Floats, *, scaling: bool) -> Points:
    """An (n, 3) shape in any pose, with its unobserved vertices where a model's (k, n, 3) modes suggest."""
    matrix, weights = _regress(shape, observed, mean, modes, scaling=scaling)
    guess = transform(np.linalg.inv(matrix), mean + np.tensordot(weights, modes, 1))
    return np.where(observed[:, None], shape, guess)


def filled(
    shapes: Sequence[Points], observed: Sequence[Mask], mean: Points, *, teachers: Sequence[int], reach: float
) -> list[Points]:
    """(n, 3) shapes in any pose and size, with their unobserved vertices where the `teachers` suggest.

    `mean` is about their mean, of their side. Within about `reach` of an observed vertex, in its unit, the
    given positions are kept, so a small hole stays as it is and a break leaves no step.
    """
    result = list(shapes)
    gaps = thread_map(
        lambda seen: Tree(mean[seen]).nearest(mean[~seen]).distance if seen.any() else 0, observed
    )
    open_ones = [i for i, gap in enumerate(gaps) if np.max(gap, initial=0) > reach / 4]
    for _ in range(_PASSES if open_ones and len(teachers) > 1 else 0):
        known = np.empty((len(teachers), *mean.shape), np.float32)
        for row, i in enumerate(teachers):
            known[row] = transform(fit_to_mean(result[i], mean, scaling=True), result[i])

        def fill(i: int, known: Floats = known) -> Points:
            others, missing = np.not_equal(teachers, i), ~observed[i]
            needed = np.flatnonzero(observed[i])
            needed = np.r_[needed[:: -(-len(needed) // _SAMPLES)], np.flatnonzero(missing)]
            modes = known[np.ix_(others, needed)].astype(float)
            centre, seen = modes.mean(axis=0), observed[i][needed]
            modes = (modes - centre) / np.sqrt(max(len(modes) - 1, 1))
            guess = estimated(shapes[i][needed], seen, centre, modes, scaling=True)[~seen]
            shape = shapes[i].copy()
            shape[missing] = guess + (shape[missing] - guess) * np.exp(-((gaps[i] / reach) ** 2))[:, None]
            return shape

        for i, shape in zip(open_ones, thread_map(fill, open_ones), strict=True):
            result[i] = shape
    return result
