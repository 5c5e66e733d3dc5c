"""An order of points in which neighbours follow one another, so that work on them stays in the cache."""

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Points
from shapefilters.core.compute import kernel

_CELLS = 1024  # Along each axis. Their 30 bits leave the lower 32 of a key to the point's index.


@kernel
def _keys(points: Points, box: Floats, keys: Indices) -> None:
    scale = _CELLS / max(box[3] - box[0], box[4] - box[1], box[5] - box[2])
    for i in range(len(points)):
        key = 0
        for axis in range(3):
            place = (points[i, axis] - box[axis]) * scale
            cell = int(min(place, _CELLS - 1.0)) if place > 0 else 0
            cell = (cell | cell << 16) & 0x30000FF  # Two zeros go between each of its bits and the next.
            cell = (cell | cell << 8) & 0x300F00F
            cell = (cell | cell << 4) & 0x30C30C3
            key = key << 1 | (cell | cell << 2) & 0x9249249
        keys[i] = key << 32 | i


def z_order(points: Points, box: Floats) -> Indices:
    """The indices of (n, 3) points along Morton's curve through a (6,) box: its least and greatest corner."""
    keys = np.empty(len(points), np.int64)
    _keys(points, box, keys)
    keys.sort()
    return keys & 0xFFFFFFFF
