"""Finding the aortic arch and its branches on a centerline, whichever way the trunk runs."""

from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, lengths, normalised
from shapefilters.core.errors import BadInput
from shapefilters.core.vessels.centerline import Centerline, Vessel
from shapefilters.core.vessels.tube import Tube

_HALF_TURN = np.pi / 2  # The length of a semicircle over its chord.
_LEAST_TURN = 1.15  # The same for a bend of about 105°: the least that is left of an arch cut short.
_WIDEST = 12.0  # An arch spans 4 to 9 radii of the aorta. A wider bend is that of a long, winding vessel.
# Calibres, in radii of the aorta. A carotid artery has 0.25 or more, a vertebral artery about 0.15.
_MAJOR, _MINOR = 0.2, 0.1
_POUCH_CALIBRE, _POUCH_LENGTH = 0.75, 2.5  # A saccular aneurysm is wide, and short in its own radii.
_HIGH = 0.3  # Arch branches arise above this share of the arch's height; coronary arteries lie below.
_UPWARD = -0.1  # The least cosine between a branch and the arch's upward direction. A ductus points down.


@dataclass(frozen=True)
class Bend:
    """A stretch of the trunk that turns as a semicircle does, or as nearly as the trunk allows."""

    start: float
    end: float
    size: float  # The diameter of the circular arc with its length and chord.
    whole: bool  # Whether it is a full half turn.

    def reversed(self, length: float) -> "Bend":
        """The same bend, from the other end of a trunk of this length."""
        return Bend(length - self.end, length - self.start, self.size, self.whole)


def tightest_bend(trunk: Tube, first: float, last: float) -> Bend | None:
    """The shortest half turn that includes two positions. It depends on neither the ends nor the radii."""
    starts, ends = np.linspace(0, first, 200), np.linspace(last, trunk.length, 400)
    arcs = ends - starts[:, None]
    ratios = arcs / np.maximum(
        lengths(trunk.point_at(ends) - trunk.point_at(starts)[:, None]), 1e-9 * trunk.length
    )
    ratios = np.maximum.accumulate(ratios, axis=1)
    if (goal := min(_HALF_TURN, ratios.max())) < _LEAST_TURN:
        return None
    spans = [
        np.interp(goal, ratio[: turned + 1], arc[: turned + 1]) if ratio[-1] >= goal else np.inf
        for ratio, arc, turned in zip(ratios, arcs, (ratios < goal).sum(axis=1), strict=True)
    ]
    best, half_angles = int(np.argmin(spans)), np.linspace(0.1, np.pi / 2, 100)
    half_angle = np.interp(goal, half_angles / np.sin(half_angles), half_angles)
    return Bend(starts[best], starts[best] + spans[best], float(spans[best] / half_angle), goal == _HALF_TURN)


def typical_radius(trunk: Tube) -> float:
    """The median radius along the trunk, which an aneurysm or a coarctation hardly changes."""
    return float(np.median(trunk.radius_at(np.linspace(0, trunk.length, 200))))


def any_arch(trunk: Tube) -> Bend | None:
    """The fullest turn of a trunk that could be an arch, without regard to branches."""
    bends = filter(None, (tightest_bend(trunk, at, at) for at in np.linspace(0, trunk.length, 13)[1:-1]))
    arches = [bend for bend in bends if bend.size < _WIDEST * typical_radius(trunk)]
    return min(arches, key=lambda bend: bend.size**2 / (bend.end - bend.start), default=None)


def heading(vessel: Vessel) -> Floats:
    """The direction in which a branch sets out."""
    return vessel.tube.tangent_at(vessel.free + vessel.calibre)


def is_pouch(vessel: Vessel, trunk_radius: float) -> bool:
    """Whether a branch is a saccular aneurysm, and so a part of the wall."""
    widest = vessel.tube.radius_at(np.linspace(vessel.free, vessel.tube.length, 20)).max()
    return (
        widest > _POUCH_CALIBRE * trunk_radius and vessel.tube.length - vessel.origin < _POUCH_LENGTH * widest
    )


def _on_top(centerline: Centerline, bend: Bend, branches: list[int]) -> list[int]:
    """Those of the branches that rise from the top of a bend."""
    curve = centerline.trunk.point_at(np.linspace(bend.start, bend.end, 50))
    base, across = curve[0], normalised(curve[-1] - curve[0])
    up = curve.mean(axis=0) - base
    up = normalised(up - across * (up @ across))
    level, margin = _HIGH * ((curve - base) @ up).max(), bend.size / 4
    return [
        branch
        for branch in branches
        if bend.start - margin < centerline.ostium(branch) < bend.end + margin
        and ((vessel := centerline.vessels[branch]).tube.point_at(vessel.origin) - base) @ up > level
        and heading(vessel) @ up > _UPWARD
    ]


def arch_branches(centerline: Centerline) -> list[int]:
    """The vessels that arise from the arch, in their order along the trunk.

    Raises BadInput if there is no arch, or no branch on it.
    """
    trunk, vessels = centerline.trunk, centerline.vessels
    radius = typical_radius(trunk)
    branches = [i for i in centerline.children(0) if not is_pouch(vessels[i], radius)]
    calibres = {i: vessels[i].calibre / radius for i in branches}
    major = [i for i in branches if calibres[i] > _MAJOR]
    best: list[int] = []
    for anchor in sorted(major, key=lambda i: -calibres[i]):
        bend = tightest_bend(trunk, *2 * [centerline.ostium(anchor)])
        if bend and bend.size < _WIDEST * radius:
            found = _on_top(centerline, bend, [i for i in branches if calibres[i] > _MINOR])
            if anchor in found:
                best = max(best, found, key=lambda group: sum(calibres[i] for i in group))
    if not best:
        if any_arch(trunk):
            raise BadInput(
                "The vessel arches, but no branch rises from the arch. If it is an aorta, segment the "
                "brachiocephalic, left carotid and left subclavian arteries for at least their own width."
            )
        raise BadInput(
            "The vessel has no aortic arch: it does not turn back on itself. A thoracic aorta is needed, "
            "with its ascending part, its arch and branches, and its descending part."
        )
    # A thin vessel counts between the major ones, as a vertebral artery lies, or where one is lacking.
    places = [k for k, i in enumerate(best) if i in major]
    if len(between := best[places[0] : places[-1] + 1]) >= 3:
        return between
    return sorted(sorted(best, key=lambda i: -calibres[i])[:3], key=centerline.ostium)
