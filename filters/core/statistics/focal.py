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


def focal_map(model: ShapeModel, shape: Points, scores: Floats, observed: Mask | None = None) -> Focal | None:
    """Of (n, 3) points that lie on the mean and have these scores. None if the model has too few cases."""
    if model.case_count < _FEWEST:
        return None
    mean = model.mesh()
    own = _outward(mean, shape, model.mesh(scores).vertices)
    if observed is not None:
        own[~observed] = np.nan
    offsets = np.column_stack([own, _left_out_offsets(model.with_stand_ins(), mean)])
    offsets = averaged(mean, offsets, round(len(own) / _OFFSETS))
    known, count = offsets[:, 1:], offsets.shape[1] - 1
    squares = averaged(mean, known**2, round(len(own) / _VARIANCE))
    z = offsets[:, 0] / _deviations(squares.mean(axis=1))
    worst = int(np.nanargmax(np.abs(z)))
    others = np.maximum(squares.sum(axis=1, keepdims=True) - squares, 0) / (count - 1)
    theirs = np.abs(known / _deviations(others))[np.isfinite(z)].max(axis=0)
    p_value = (1 + (theirs >= abs(z[worst])).sum()) / (1 + count) if len(model.scores) else np.nan
    return Focal(own, z, worst, float(p_value))
