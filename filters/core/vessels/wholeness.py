"""Whether a vessel's likeliest bend is an aortic arch, with enough of both limbs.

Lengths are in spans of the arch model from its apex, unless in radii.
"""

from typing import Literal

import numpy as np

from shapefilters.core.arrays import Floats, lengths
from shapefilters.core.vessels.inlet import Reading

Part = Literal["", "ascending", "arch", "descending"]

_WIDEST = 16.0  # In its own radii. An arch spans 4 to 11, and a wider bend is that of a winding vessel.
_THIN = 0.6  # An arch with less than this share of the calibre far below it is a bend of an iliac artery.
_LEAST_LIMBS = (0.6, 1.0)  # Both limbs then reach below the arch. The root lies 1.2 to 1.9 before the apex.
_LONG_ENOUGH = 10.0  # In radii: so much descending aorta will do below the widest arch.
_STUMP = 0.3  # In arch sizes. The first branch usually arises 0.8 to 1.3 from the inlet.
_HOOK = (0.9, 1.6)  # A bend so near to a root and to the far end is the ascending aorta's own.
# A kink of the descending aorta differs from an arch in one of three ways.
_LONGEST_ASCENDING = 2.7, 13.0  # More comes before it, in spans and in radii;
_LEAST_TURN = 1.42  # it turns less: this is its length over its chord, which is above 1.5 in an arch;
_STEEP, _TIGHT = 0.85, 3.5  # or it is tight, in radii times `descent`, and the trunk then turns back.


def _radii(reading: Reading, first: float, last: float) -> Floats:
    trunk, arch = reading.centerline.trunk, reading.arch
    ends = np.minimum(arch.apex + arch.span * np.array([first, last]), trunk.length)
    return trunk.radius_at(np.linspace(ends[0], ends[1], 30))


def is_an_arch(reading: Reading, branches: list[int]) -> bool:
    """Whether the bend is as tight as an aorta's, and no thinner than what follows it or joins it."""
    top, below = _radii(reading, -0.8, 0.8), _radii(reading, 1, 5)
    joining = max((reading.centerline.vessels[i].calibre for i in branches), default=0)
    return bool(
        np.median(top) > max(reading.arch.span / _WIDEST, joining) and top.max() > _THIN * np.median(below)
    )


def _is_a_kink(reading: Reading, slenderness: float, rooted: bool) -> bool:
    trunk, arch = reading.centerline.trunk, reading.arch
    ends = np.clip(arch.apex + arch.span * np.array([-0.8, 1]), 0, trunk.length)
    turn = np.ptp(ends) / lengths(np.subtract(*trunk.point_at(ends)))
    late = (reading.limbs[0] * np.array([1, slenderness]) > _LONGEST_ASCENDING).all()
    odd = turn < _LEAST_TURN or arch.descent < min(_STEEP, _TIGHT / slenderness)
    return bool(late or (odd and not rooted))


def missing_part(reading: Reading, ostia: Floats) -> Part:
    """The part of a whole aorta that it lacks. `ostia` are the arch branches' positions, in arch sizes."""
    slenderness = reading.arch.span / float(np.median(_radii(reading, -0.8, 0.8)))
    shares = reading.limbs / np.minimum(_LEAST_LIMBS, _LONG_ENOUGH / slenderness)
    rooted = reading.root is not None and reading.root.annulus is not None
    if (ostia < _STUMP).any():
        return "ascending"
    if rooted and (reading.limbs < _HOOK).all():
        return "descending"
    if shares.min() < 1:
        return "ascending" if shares[0] < shares[1] else "descending"
    return "arch" if len(ostia) < 2 and _is_a_kink(reading, slenderness, rooted) else ""
