"""Telling an aorta from its mirror image, by how it leaves the plane of its arch."""

import numpy as np

from shapefilters.core.arrays import Floats, normalised
from shapefilters.core.vessels.arch import Bend, heading
from shapefilters.core.vessels.arch_model import Arch
from shapefilters.core.vessels.centerline import Centerline

_BELOW = 0.1  # The limbs are followed this many arch sizes beyond the half turn. Farther down, they wander.
_HALF_TURN, _SLIPPED = (-0.85, 0.7), 0.35  # In spans from the apex: its usual ends, and its middle at most.
_BRANCH = 0.5  # The weight of the first branch, which varies more, against that of a limb.
_PLANAR = 12.0  # In degrees. Generated flat arches stay within 7, and real ones have 25 or more.


def measure_handedness(centerline: Centerline, arch: Arch, branches: list[int], bend: Bend) -> float:
    """In degrees: positive for a usual left arch, negative for its mirror image, and near 0 if it is flat.

    Both limbs of a left arch bend to the left below it, and its first branch leans to the right.
    The trunk must start at the inlet.
    """
    # Without branches to hold it, the tightest half turn can slip down a curved ascending aorta.
    if not branches or abs((bend.start + bend.end) / 2 - arch.apex) > _SLIPPED * arch.span:
        start, end = (arch.apex + arch.span * np.array(_HALF_TURN)).clip(0)
        bend = Bend(start, end, arch.span)
    trunk, below = centerline.trunk, _BELOW * bend.size
    curve = trunk.point_at(np.linspace(bend.start, bend.end, 50))
    right = normalised(np.cross(curve.mean(axis=0) - curve[0], curve[-1] - curve[0]))
    limbs = trunk.tangent_at(np.array([bend.start - below, bend.end + below]))
    directions = np.vstack([limbs, heading(centerline.vessels[branches[0]]) if branches else np.zeros(3)])
    return float(np.degrees(np.arcsin(np.clip(directions @ right, -1, 1))) @ [1, -1, _BRANCH])


def usual_handedness(values: Floats) -> float:
    """The median of the commoner hand, which in a tie is that of a left arch; 0 if all arches are flat."""
    commoner = max(values[values > _PLANAR], values[values < -_PLANAR], key=len)
    return float(np.median(commoner)) if len(commoner) else 0.0


def is_opposite(handedness: float, usual: float) -> bool:
    """Whether an arch is clearly of the other hand."""
    return bool(handedness * np.sign(usual) < -_PLANAR)
