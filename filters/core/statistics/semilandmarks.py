"""Evenly spread vertices of a surface."""

import numpy as np

from shapefilters.core.arrays import Indices, Points, dots


def farthest_points(points: Points, count: int) -> Indices:
    """Up to `count` of (n, 3) points, each the farthest from those before it. Any first few are even too."""
    chosen = [int(np.argmax(dots(points - points.mean(axis=0), points - points.mean(axis=0))))]
    gaps, rows = np.full(len(points), np.inf), points.T.copy()  # Long rows are several times quicker.
    while len(chosen) < count:
        offsets = rows - points[chosen[-1], :, None]
        if not np.minimum(gaps, np.einsum("xn,xn->n", offsets, offsets), out=gaps).max():
            break
        chosen.append(int(np.argmax(gaps)))
    return np.array(chosen)
