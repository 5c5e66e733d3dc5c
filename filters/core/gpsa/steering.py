"""Landmarks on the prototype, and how well a fit that they steer carries those that it has not seen."""

from collections.abc import Callable, Sequence

import numpy as np

from shapefilters.core.arrays import Floats, Points, lengths
from shapefilters.core.errors import BadInput
from shapefilters.core.landmarks import carried
from shapefilters.core.mesh import Mesh

_SWAPPED = 0.8  # In radii. Among genera, a cusp's landmark lies up to 0.7 from its usual place.
_FOLDS = 2


def on_prototype(
    prototype: Mesh, fitted: Sequence[Points], landmarks: Sequence[Points]
) -> tuple[Points, Floats]:
    """The (k, 3) mean places of N specimens' landmarks on a prototype, given its vertices on each.

    Also the (N, k, 3) landmarks, less those that lie too far from their place to steer by.
    """
    if len({len(points) for points in landmarks}) > 1:
        raise BadInput("The specimens have different numbers of landmarks. Mark the ones that are missing.")
    pairs = zip(landmarks, fitted, strict=True)
    places = np.ma.masked_invalid(
        [carried(own, prototype.with_vertices(v), [prototype.vertices])[0] for own, v in pairs]
    )
    far = lengths((places - np.ma.median(places, axis=0)).filled(0)) > _SWAPPED * prototype.radius
    places[far] = np.ma.masked
    mean = carried(places.mean(axis=0).filled(np.nan), prototype, [prototype.vertices])[0]
    return mean, np.where(far[..., None], np.nan, landmarks)


def held_out_errors(
    prototype: Mesh, landmarks: Sequence[Points], refit: Callable[[list[Points]], list[Points]],
) -> Floats:  # fmt: skip
    """(N,) how far the others' landmarks miss each specimen's own, when those have not steered.

    `refit` gives the prototype's vertices on each specimen, steered by the given (k, 3) landmarks. Every
    second landmark steers, and the rest are carried; then the two halves change places.
    """
    points = np.array(landmarks)
    misses = np.full((len(points), *points.shape[:2]), np.nan)
    for fold in range(_FOLDS):
        held = np.arange(points.shape[1]) % _FOLDS == fold
        fitted = refit(list(np.where(held[:, None], np.nan, points)))
        for i, own in enumerate(fitted):
            guesses = carried(points[i, held], prototype.with_vertices(own), fitted)
            misses[i][:, held] = lengths(guesses - points[:, held])
    misses[np.diag_indices(len(points))] = np.nan
    return np.ma.masked_invalid(misses).mean(axis=(0, 2)).filled(np.nan)
