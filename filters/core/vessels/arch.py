"""The bends of a trunk, and the branches that rise from an aortic arch."""

from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Points, lengths
from shapefilters.core.errors import BadInput
from shapefilters.core.vessels.arch_model import Arch
from shapefilters.core.vessels.centerline import Centerline, Vessel
from shapefilters.core.vessels.tube import Tube

_HALF_TURN = np.pi / 2  # The length of a semicircle over its chord.
_LEAST_TURN = 1.15  # The same for a bend of about 105°: the least that is left of an arch cut short.
_WIDEST = 12.0  # An arch spans 4 to 9 radii of the aorta. A wider bend is that of a long, winding vessel.
# Calibres, in radii of the aorta: the least of a carotid artery, and of a vertebral one.
_MAJOR, _MINOR = 0.2, 0.1
_BUMP_CALIBRE, _BUMP_LENGTH = 0.3, 4.0  # What is thinner and, in its radii, shorter may be a network's noise.
_POUCH_CALIBRE, _POUCH_LENGTH = 0.75, 2.5  # A saccular aneurysm is wide, and short in its own radii.
_ON_TOP = (-0.75, 0.9)  # Arch branches arise within these spans of the apex; coronary arteries lie before.
_BESIDE = 0.25  # In spans. A thin vessel further from the major ones is a bronchial or intercostal artery.
_UPWARD = -0.1  # The least cosine between a branch and the arch's upward direction. A ductus points down.


@dataclass(frozen=True)
class Bend:
    """A stretch of the trunk that turns as a semicircle does, or as nearly as the trunk allows."""

    start: float
    end: float
    size: float  # The diameter of the circular arc with its length and chord.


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
    return Bend(starts[best], starts[best] + spans[best], float(spans[best] / half_angle))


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


def _on_top(centerline: Centerline, arch: Arch) -> list[int]:
    """The vessels that leave the top of the arch in any direction, in their order."""
    radius, (first, last) = typical_radius(centerline.trunk), arch.apex + arch.span * np.array(_ON_TOP)
    return [
        i
        for i in centerline.children(0)
        if first < centerline.ostium(i) < last and not is_pouch(centerline.vessels[i], radius)
    ]


def _is_major(vessel: Vessel, trunk_radius: float) -> bool:
    """Whether a branch is one of the arch's on its own evidence."""
    short = vessel.tube.length - vessel.origin < _BUMP_LENGTH * vessel.calibre
    return vessel.calibre > (_BUMP_CALIBRE if short else _MAJOR) * trunk_radius


def arch_branches(centerline: Centerline, arch: Arch) -> list[int]:
    """The vessels that rise from the arch, in their order along the trunk. There may be none."""
    vessels, radius = centerline.vessels, typical_radius(centerline.trunk)
    rising = [i for i in _on_top(centerline, arch) if heading(vessels[i]) @ arch.up > _UPWARD]
    major = np.array([centerline.ostium(i) for i in rising if _is_major(vessels[i], radius)])
    return [
        i
        for i in rising
        if vessels[i].calibre > _MINOR * radius
        and (np.abs(major - centerline.ostium(i)) < _BESIDE * arch.span).any()
    ]


def named_branches(centerline: Centerline, arch: Arch, named: int | Points) -> list[int]:
    """The arch branches as a user gives them: so many of the widest, or those at (k, 3) points."""
    vessels = centerline.vessels
    if isinstance(named, int):
        chosen = set(sorted(_on_top(centerline, arch), key=lambda i: -vessels[i].calibre)[:named])
        if len(chosen) < named:
            raise BadInput(f"'branches' is {named}, but the arch has {len(chosen)} that can be traced.")
        return sorted(chosen, key=centerline.ostium)
    chosen = set()
    for place, i in enumerate(centerline.project(named)[0].tolist(), 1):
        while vessels[i].parent > 0:
            i = vessels[i].parent
        if not i or i in chosen:
            raise BadInput(f"Point {place} of 'branches' is not on a branch of its own. Check its axes.")
        chosen.add(i)
    return sorted(chosen, key=centerline.ostium)
