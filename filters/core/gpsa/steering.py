"""Landmarks on the prototype, and how well a fit that they steer carries those that it has not seen."""

from collections.abc import Callable, Sequence

import numpy as np

from shapefilters.core.arrays import Floats, Points, lengths
from shapefilters.core.gpsa.elastic import NO_LANDMARKS
from shapefilters.core.landmarks import carried
from shapefilters.core.mesh import Mesh

_SWAPPED = 0.8  # In radii. Among genera, a cusp's landmark lies up to 0.7 from its usual place.
_FOLDS = 2


def on_prototype(
    prototype: Mesh, fitted: Sequence[Points], landmarks: Sequence[Points | None]
) -> tuple[Points, list[Points | None]]:
    """The mean place of each landmark on a prototype, given its vertices on each specimen.

    Also the specimens' (k, 3) landmarks, less those that lie too far from their place to steer by.
    """
    given = {i: points for i, points in enumerate(landmarks) if points is not None}
    if len({len(points) for points in given.values()}) != 1:
        return NO_LANDMARKS, [None] * len(landmarks)
    places = np.ma.masked_invalid(
        [carried(given[i], prototype.with_vertices(fitted[i]), [prototype.vertices])[0] for i in given]
    )
    far = lengths((places - np.ma.median(places, axis=0)).filled(0)) > _SWAPPED * prototype.radius
    places[far] = np.ma.masked
    usable = {i: np.where(off[:, None], np.nan, given[i]) for i, off in zip(given, far, strict=True)}
    mean = carried(places.mean(axis=0).filled(np.nan), prototype, [prototype.vertices])[0]
    return mean, [usable.get(i) for i in range(len(landmarks))]


def held_out_errors(
    prototype: Mesh, landmarks: Sequence[Points], units: Sequence[float],
    refit: Callable[[list[Points]], list[Points]],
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
    return np.ma.masked_invalid(misses).mean(axis=(0, 2)).filled(np.nan) * units
