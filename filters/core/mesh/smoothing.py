"""Smoothing values per vertex."""

import numpy as np
from numpy.polynomial.chebyshev import chebinterpolate

from shapefilters.core.arrays import Floats
from shapefilters.core.mesh.mesh import Mesh

_SWEEP = 0.5  # The variance along one direction that a sweep adds, in areas per vertex.


def averaged(mesh: Mesh, values: Floats, sweeps: int) -> Floats:
    """(n, …) values, each replaced so many times by the mean with its neighbours.

    A NaN stays, and has no say.
    """
    graph, known = mesh.graph(), np.isfinite(values)
    counts, values = np.maximum(graph @ known.astype(float) + known, 1), np.where(known, values, 0)
    for _ in range(sweeps):
        values = known * (graph @ values + values) / counts
    return np.where(known, values, np.nan)


def low_passed(mesh: Mesh, values: Floats, reach: float) -> Floats:
    """(n,) values, blurred by about a Gaussian of this SD, plus the blur of what that took away.

    The second part keeps the height of a broad peak. A NaN stays, and has no say.
    """
    graph, known = mesh.graph(), np.isfinite(values)
    shares = known / np.maximum(graph @ known.astype(float) + known, 1)
    sweeps = reach**2 / (_SWEEP * mesh.area / len(values))
    # As a Chebyshev series in one sweep of `averaged`, it takes only about the root of so many steps.
    degree = int(6 * np.sqrt(sweeps)) + 6
    series = chebinterpolate(lambda x: 1 - np.expm1(sweeps * (x - 1)) ** 2, degree)
    term = np.where(known, values, 0)
    total, before = series[0] * term, shares * (graph @ term + term)
    for coefficient in series[1:]:
        before, term = term, 2 * shares * (graph @ term + term) - before
        total += coefficient * term
    return np.where(known, total / series.sum(), np.nan)
