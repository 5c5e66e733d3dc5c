"""Evenly spread vertices of a surface."""

import numpy as np

from shapefilters.core.arrays import Indices, Points, dots


def farthest_points(points: Points, count: int) -> Indices:
    """Up to `count` of (n, 3) points, each the farthest from those before it. Any first few are even too."""
    chosen = [int(np.argmax(dots(points - points.mean(axis=0), points - points.mean(axis=0))))]
    gaps = np.full(len(points), np.inf)
    while len(chosen) < count:
        offsets = points - points[chosen[-1]]
        if not np.minimum(gaps, dots(offsets, offsets), out=gaps).any():
            break
        chosen.append(int(np.argmax(gaps)))
    return np.array(chosen)
