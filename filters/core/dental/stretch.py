"""The transverse stretch of an affine map between two anatomical frames, and how sure it is."""

from collections.abc import Iterable

import numpy as np

from shapefilters.core.arrays import Floats, Mask, Matrix, Points, lengths, normalised
from shapefilters.core.dental.correspondence import REGIONS, Correspondence

_CONFIDENCE = 0.95
# The share of a palate that two scans show between them, set so that simulated intervals hold.
_SCANNED = 0.85
_AXIS_DOUBT = np.radians(1.0)  # No arch is symmetric enough to fix its transverse direction better.
# Where only teeth were moved, the stretch was off by about this share of the crowns' lead over the gum.
_SLIDING = 0.2
_FEWEST = 100  # Points that fix a stretch.


def transverse_axis(affine: Matrix) -> Floats:
    """The transverse direction in the first scan: the mean of its own and of the second's, carried back."""
    back = normalised(np.linalg.inv(affine[:3, :3])[:, 0])
    return normalised(back * np.sign(back[0]) + [1, 0, 0])


def transverse_stretch(affine: Matrix) -> float:
    """‖A·x‖ for the transverse direction x."""
    return float(lengths(affine[:3, :3] @ transverse_axis(affine)))


def _stretch_of(points: Points, moved: Points, kept: Mask) -> float:
    padded = np.column_stack([points, np.ones(len(points))])
    weighted = padded.T * kept
    return transverse_stretch(np.linalg.solve(weighted @ padded, weighted @ moved).T)


def _jackknife(points: Points, movements: Iterable[Points], kept: Iterable[Mask]) -> float:
    """The variance of the transverse stretch, from the movements and points left without each region."""
    stretches = [_stretch_of(points, moved, own) for moved, own in zip(movements, kept, strict=True)]
    return (REGIONS - 1) * float(np.var(stretches))


def _of_gum(matches: Correspondence) -> float:
    """The variance from not seeing smooth gum slide along itself, after teeth that have moved through it."""
    parts = matches.on_crown, ~matches.on_crown
    if min(part.sum() for part in parts) < _FEWEST:
        return 0.0
    crowns, gum = (_stretch_of(matches.points, matches.moved, part) for part in parts)
    return (_SLIDING * (crowns - gum)) ** 2


def stretch_uncertainty(matches: Correspondence, affine: Matrix) -> float:
    """Half the width of the 95% interval of the transverse stretch, relative to it.

    Four doubts add up: the matches, the parts that are not in both scans, the gum, and the direction.
    """
    from scipy.special import stdtrit

    others = matches.regions != np.arange(REGIONS)[:, None]
    of_matches = _jackknife(matches.points, matches.moved_without, np.ones_like(others))
    of_extent = (1 - _SCANNED * matches.share) * _jackknife(matches.points, [matches.moved] * REGIONS, others)
    axis, stretch = transverse_axis(affine), transverse_stretch(affine)
    turn = max(_AXIS_DOUBT, 2 * np.arccos(min(axis[0], 1)))
    turned = normalised(axis + turn * np.vstack([np.eye(3)[1:], -np.eye(3)[1:]]))
    of_axis = np.sum((lengths(turned @ affine[:3, :3].T) - stretch) ** 2) / 2
    deviation = np.sqrt(of_matches + of_extent + _of_gum(matches) + of_axis)
    return float(stdtrit(REGIONS - 1, (1 + _CONFIDENCE) / 2) * deviation / stretch)
