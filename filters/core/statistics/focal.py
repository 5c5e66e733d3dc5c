"""How unusual each place of a new shape is.

What counts is how far the surface stands out of the model's nearest shape. The yardstick at a place is how
far the model's own cases do there, when each is left out and rebuilt from the others.
"""

from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Mask, Points, dots
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.smoothing import averaged
from shapefilters.core.statistics.pca import ShapeModel

_MOST_LEFT_OUT = 100
_FEWEST = 4
# Vertices for each sweep of smoothing, of a case's offsets and of their variance. That keeps its reach a
# fixed share of the surface: on an aorta about 2 and 5 mm.
_OFFSETS, _VARIANCE = 5000, 700
_POOLED = 0.25  # A few cases give a place's variance by chance, so this share comes from the typical place.
_LESION, _MARGIN = 6.0, 0.01  # A place of so many SD is fitted around, as far as this share of it spreads.
_DAMPING = 0.02  # A mode that hardly shows outside a lesion keeps its score.
_RIDGE = 1e-9  # Of the total variance.


@dataclass(frozen=True)
class Focal:
    offsets: Floats  # (n,) outward from the model's nearest shape, in its unit; NaN where not observed
    z: Floats  # (n,) the same in standard deviations
    worst: int  # The vertex of the largest |z|.
    p_value: float  # The chance that a case like the model's own has a place as unusual.


def _outward(mean: Mesh, shape: Points, rebuilt: Points) -> Floats:
    return dots(shape - rebuilt, mean.with_vertices(rebuilt).vertex_normals)


def _left_out_offsets(model: ShapeModel, mean: Mesh) -> Floats:
    """(n, cases) how far each case stands out of the nearest shape of the model of the others."""
    scores, count = model.scores, len(model.scores)
    squares = (scores**2).sum(axis=0)
    ridge = _RIDGE * squares.sum()
    # Row i of the inverse Gram matrix, over its diagonal, weighs the cases to what case i leaves over.
    weighed = scores / (squares + ridge)
    unspanned = np.maximum(1 - 1 / count - dots(scores, scores / squares), 0)
    misses = weighed / (dots(weighed, scores / squares) + unspanned / ridge)[:, None]
    chosen = np.linspace(0, count - 1, min(count, _MOST_LEFT_OUT)).round().astype(int)
    pairs = ((model.mesh(scores[i]), model.mesh(scores[i] - misses[i])) for i in chosen)
    return np.column_stack([_outward(mean, case.vertices, rebuilt.vertices) for case, rebuilt in pairs])


def _deviations(variances: Floats) -> Floats:
    return np.sqrt((1 - _POOLED) * variances + _POOLED * np.median(variances, axis=0) + np.finfo(float).tiny)


def _scores_without(model: ShapeModel, shape: Points, scores: Floats, left_out: Mask) -> Floats:
    """The scores that fit best at the other vertices. What those do not tell stays as in `scores`."""
    rows = model.basis[np.repeat(left_out, 3)].astype(float)
    misses = (shape - model.mesh(scores).vertices) * ~left_out[:, None]
    seen = np.eye(len(scores)) * (1 + _DAMPING) - rows.T @ rows
    return scores + np.linalg.solve(seen, model.project(model.mean + misses))


def focal_map(model: ShapeModel, shape: Points, scores: Floats, observed: Mask | None = None) -> Focal | None:
    """Of (n, 3) points that lie on the mean and have these scores. None if the model has too few cases."""
    if model.case_count < _FEWEST:
        return None
    mean, seen = model.mesh(), np.ones(len(shape), bool) if observed is None else observed
    sweeps, wide = round(len(shape) / _OFFSETS), round(len(shape) / _VARIANCE)
    known = averaged(mean, _left_out_offsets(model.with_stand_ins(), mean), sweeps)
    squares, count = averaged(mean, known**2, wide), known.shape[1]
    deviations = _deviations(squares.mean(axis=1))

    def standing_out(scores: Floats) -> tuple[Floats, Floats]:
        offsets = np.where(seen, _outward(mean, shape, model.mesh(scores).vertices), np.nan)
        return offsets, averaged(mean, offsets, sweeps) / deviations

    offsets, z = standing_out(scores)
    if (lesion := np.abs(z) > max(_LESION, np.nanmax(np.abs(z)) / 3)).any():
        # It pulls the nearest shape, which would make the healthy wall seem to stand out the other way.
        around = averaged(mean, lesion.astype(float), 2 * wide + 1) > _MARGIN
        offsets, z = standing_out(_scores_without(model, shape, scores, around | ~seen))
    worst = int(np.nanargmax(np.abs(z)))
    others = np.maximum(squares.sum(axis=1, keepdims=True) - squares, 0) / (count - 1)
    theirs = np.abs(known / _deviations(others))[seen].max(axis=0)
    p_value = (1 + (theirs >= abs(z[worst])).sum()) / (1 + count) if len(model.scores) else np.nan
    return Focal(offsets, z, worst, float(p_value))
