"""The stretch that a cohort covers, and where that lies in each case. Everything here is in millimetres."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from shapefilters.core.arrays import Floats
from shapefilters.core.vessels.aorta import Aorta, InletAnchor, TrunkAnchor

_PAPER_TRUNK, PAPER_BRANCH = 140.0, 18.0
ADULT_ARCH = 85.0  # Scaled lengths are those of an arch of this size, so that the paper's fit an adult.
WIDEST_ARCH = 115.0  # Of the arch model. Few arches are wider, and then it is a little too tight for them.
_CHILD_ARCH = 50.0  # Adult arches span 55 to 120 mm.
_MIXED = 1.3  # With a child among them, arches that differ by this factor differ by growth.
_UNLIKE = 2.2  # Arches that differ by this factor do so whatever their age.
# A vessel with less than this share of the usual length is stunted. Branches vary far more than trunks.
_STUNTED_TRUNK, _STUNTED_BRANCH = 0.7, 0.5
_NEAR = 0.85  # No case shortens a limb below this share of what four fifths of the cohort have.
_STUB = 6.0  # A shorter branch is little more than its opening, in an arch of the adult size.
LEAST_SHOWN = 0.66  # A stunted case joins the model if it has this share of the modelled trunk.
_MOST_STUNTED = 0.2  # More short cases than this share are the cohort's protocol, not mishaps.


def ages_mix(sizes: Floats) -> bool:
    """Whether arches differ so much that one length would not fall at the same anatomy."""
    if sizes.min() < _CHILD_ARCH:
        return bool(sizes.max() > _MIXED * sizes.min())
    small, large = np.quantile(sizes, [0.1, 0.9], method="nearest")  # One odd adult changes nobody's cuts.
    return bool(large > _UNLIKE * small)


def longest_cut(rooms: Floats, paper: float, stunted: float, near: float = 0) -> float:
    """The paper's length, or the longest that every case has room for, other than a few stunted ones.

    A stunted case has less than a share of the median room, or is not `near` what four fifths have.
    """
    rooms, few = np.sort(np.minimum(rooms, paper)), int(_MOST_STUNTED * len(rooms))
    short = int(np.sum(rooms < max(stunted * np.median(rooms), near * rooms[few])))
    spared = min(short, max(1, few)) if len(rooms) > 2 else 0
    return float(np.floor(10 * rooms[spared]) / 10)


def gauge(aorta: Aorta, anchor: TrunkAnchor) -> float:
    """The size of the arch, to which scaled lengths are in proportion."""
    return aorta.span if anchor == "apex" else aorta.size


def branch_length(aortas: Sequence[Aorta]) -> float:
    """The longest cut of the arch branches; 0 if there are none."""
    rooms = np.array([aorta.room[1:].min() for aorta in aortas if aorta.branches])
    return longest_cut(rooms, PAPER_BRANCH, _STUNTED_BRANCH) if len(rooms) else 0.0


def with_usual_branches(aortas: Mapping[str, Aorta]) -> list[str]:
    """Those that have the usual three branches, and none of them stunted; the shortest branches first."""
    usual = {name: aorta for name, aorta in aortas.items() if not aorta.variant}
    rooms = {name: min(*a.room[1:] * ADULT_ARCH / a.size, PAPER_BRANCH) for name, a in usual.items()}
    least = max(_STUB, _STUNTED_BRANCH * np.median([*rooms.values()] or 0))
    return sorted((name for name in rooms if rooms[name] >= least), key=rooms.__getitem__)


def trunk_length(aortas: Sequence[Aorta], anchor: TrunkAnchor) -> float:
    """The longest cut of the descending aorta after an anchor."""
    length = np.inf
    for _ in range(2):  # The apex moves a little with the length.
        rooms = [
            a.descending + a.room[0] - (a.anchor(anchor, length, last=True) or a.descending) for a in aortas
        ]
        length = longest_cut(np.array(rooms), min(length, _PAPER_TRUNK), _STUNTED_TRUNK, _NEAR)
    return length


def inlet_rooms(aortas: Sequence[Aorta], anchor: InletAnchor, reach: float) -> Floats:
    """How far before an anchor each can be cut, with `reach` of descending aorta. NaN without the anchor."""
    # A root narrows toward its valve anyway, so it needs no margin from a rounded end.
    firsts = [aorta.start if anchor == "root" else aorta.first_cut for aorta in aortas]
    return np.array([aorta.anchor(anchor, reach) or np.nan for aorta in aortas]) - firsts


def inlet_length(rooms: Floats, anchor: InletAnchor) -> float:
    """The longest cut of the ascending aorta before an anchor, from the `inlet_rooms`."""
    if not len(rooms := np.maximum(rooms[np.isfinite(rooms)], 0)):
        return 0.0
    if anchor == "root":  # At worst, the sinuses are left out.
        return longest_cut(rooms, np.inf, 0)
    return longest_cut(rooms, np.inf, _STUNTED_TRUNK, _NEAR)


@dataclass(frozen=True)
class Stretch:
    """The part of the trunk that is modelled: from a length before one anchor to a length after another."""

    inlet_anchor: InletAnchor
    inlet_length: float
    trunk_anchor: TrunkAnchor
    trunk_length: float

    def anchors_on(self, aorta: Aorta, scale: float = 1.0) -> tuple[float | None, float]:
        """The positions of its anchors. A branch that is lacking is taken to be at its usual place."""
        reach, (first, last) = scale * self.trunk_length, aorta.course.arch
        before = aorta.anchor(self.inlet_anchor, reach) or (first if self.inlet_anchor == "branch" else None)
        return before, aorta.anchor(self.trunk_anchor, reach, last=True) or last

    def ends(self, before: float | None, after: float, scale: float = 1.0) -> tuple[float, float]:
        """Its ends as positions, which may lie beyond the trunk's. Without an anchor, the start stays."""
        return (
            0.0 if before is None else before - scale * self.inlet_length,
            after + scale * self.trunk_length,
        )


def stretch_of(
    aortas: list[Aorta],
    inlet: InletAnchor,
    before: float | Literal["auto"],
    trunk: TrunkAnchor,
    after: float | Literal["auto"],
) -> tuple[Stretch, Floats]:
    """The stretch, with the longest lengths that the aortas allow for `auto`, and their `inlet_rooms`."""
    after = trunk_length(aortas, trunk) if after == "auto" else after
    rooms = inlet_rooms(aortas, inlet, after)
    return Stretch(inlet, inlet_length(rooms, inlet) if before == "auto" else before, trunk, after), rooms


def clipped_area(aorta: Aorta, stretch: Stretch, branch: float) -> float:
    """An estimate of the wall's area once it is clipped, from its radii."""
    ends = stretch.ends(*stretch.anchors_on(aorta))
    kept = aorta.centerline.trunk.between(*np.clip(ends, 0, aorta.descending + aorta.room[0]))
    calibres = sum(aorta.centerline.vessels[i].calibre for i in aorta.branches)
    return float(2 * np.pi * (np.trapezoid(kept.radii, kept.along) + calibres * branch))
