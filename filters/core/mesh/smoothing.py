"""Smoothing values per vertex."""

import numpy as np

from shapefilters.core.arrays import Floats
from shapefilters.core.mesh.mesh import Mesh


def averaged(mesh: Mesh, values: Floats, sweeps: int) -> Floats:
    """(n, …) values, each replaced so many times by the mean with its neighbours.

    A NaN stays, and has no say.
    """
    graph, known = mesh.graph(), np.isfinite(values)
    counts, values = np.maximum(graph @ known.astype(float) + known, 1), np.where(known, values, 0)
    for _ in range(sweeps):
        values = known * (graph @ values + values) / counts
    return np.where(known, values, np.nan)
