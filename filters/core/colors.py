"""Colour maps for values on a surface. Both can be read by the colour-blind."""

import numpy as np
from numpy.typing import NDArray

from shapefilters.core.arrays import Floats

Colors = NDArray[np.uint8]  # (n, 4) RGBA

NO_VALUE = (128, 128, 128, 255)
# Evenly spaced stops: viridis (van der Walt and Smith), and Brewer's red-blue, reversed.
SEQUENTIAL = ((68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37))
DIVERGING = ((5, 113, 176), (146, 197, 222), (247, 247, 247), (244, 165, 130), (202, 0, 32))
# The scale ends below the largest values, so that a few outliers do not wash out the rest.
_PERCENTILE = 98


def color_limit(values: Floats) -> float:
    """The magnitude at which a colour scale for these values should end."""
    sizes = np.abs(values[np.isfinite(values)])
    return float(np.percentile(sizes, _PERCENTILE) or sizes.max() or 1.0) if len(sizes) else 1.0


def _paint(places: Floats, stops: tuple[tuple[int, int, int], ...]) -> Colors:
    colors = np.full((len(places), 4), NO_VALUE, np.uint8)
    known = np.isfinite(places)
    for channel, levels in enumerate(zip(*stops, strict=True)):
        colors[known, channel] = np.interp(places[known], np.linspace(0, 1, len(levels)), levels).round()
    return colors


def sequential(values: Floats) -> Colors:
    """The colours of (n,) values: violet at 0, through green, to yellow at the `color_limit`. NaN is grey."""
    return _paint(values / color_limit(values), SEQUENTIAL)


def diverging(values: Floats, limit: float | None = None) -> Colors:
    """The colours of (n,) values: blue at −`limit`, white at 0 and red at `limit`. NaN is grey."""
    return _paint(0.5 + 0.5 * values / (limit or color_limit(values)), DIVERGING)
