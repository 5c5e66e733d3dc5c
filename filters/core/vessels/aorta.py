"""An aorta: its centerline from the inlet, its arch branches, its unit, and where it can be cut."""

from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Matrix
from shapefilters.core.errors import BadInput
from shapefilters.core.transform import resizing, scale_of
from shapefilters.core.units import Gauge, plausible_units
from shapefilters.core.vessels.arch import arch_branches, tightest_bend, typical_radius
from shapefilters.core.vessels.centerline import Centerline
from shapefilters.core.vessels.ends import last_whole_section
from shapefilters.core.vessels.handedness import measure_handedness
from shapefilters.core.vessels.inlet import is_clear, starts_at, votes
from shapefilters.core.vessels.tube import Tube, first_rise
from shapefilters.core.vessels.wall import Wall

USUAL_BRANCHES = ("brachiocephalic", "left_carotid", "left_subclavian")
_ARCH_MM = (10.0, 180.0)  # From a preterm baby to a giant aneurysm, and so is the range below.
_DIAMETER_MM = (4.0, 70.0)
_ILIAC, _ABDOMEN = 0.5, 3.0  # An iliac artery's least calibre in aortic radii, and distance in arch sizes.
_STUMP = 0.5  # In arch sizes. The first branch usually arises 0.8 to 1.3 from the inlet.
_BULGE = 0.08  # A fork begins where the sections' spread has grown by this much.
_VARIANTS = {
    1: "one branch instead of three: a common brachiocephalic trunk, or branches that were not segmented",
    2: "two branches instead of three: a bovine arch, or a branch that was not segmented",
    4: "four branches instead of three: an isolated left vertebral or an aberrant right subclavian artery",
}


@dataclass(frozen=True, eq=False)
class Course:
    """An aorta's trunk from its inlet, with the position of each arch branch."""

    trunk: Tube
    ostia: Floats

    def transformed(self, matrix: Matrix) -> "Course":
        return Course(self.trunk.transformed(matrix), self.ostia * scale_of(matrix))


@dataclass(frozen=True, eq=False)
class Aorta:
    """Lengths are in the unit of the centerline's coordinates."""

    centerline: Centerline  # Its trunk starts at the inlet.
    branches: tuple[int, ...]  # The vessels that arise from the arch, in order.
    size: float  # The span of the arch's half turn.
    room: Floats  # The longest cut of the descending aorta, and of each arch branch.
    clear_inlet: bool  # Whether the user named the inlet, or its signs agree.
    handedness: float  # In degrees; a mirror image has the opposite.

    @property
    def course(self) -> Course:
        return Course(self.centerline.trunk, np.array([self.centerline.ostium(i) for i in self.branches]))

    @property
    def descending(self) -> float:
        """The position at which the descending aorta starts: at the last arch branch."""
        return self.centerline.ostium(self.branches[-1])

    @property
    def branch_names(self) -> tuple[str, ...]:
        return (
            tuple(f"branch_{k}" for k in range(1, len(self.branches) + 1)) if self.variant else USUAL_BRANCHES
        )

    @property
    def variant(self) -> str:
        """What is unusual about the arch's branches; empty if nothing is."""
        count = len(self.branches)
        return (
            "" if count == len(USUAL_BRANCHES) else _VARIANTS.get(count, f"{count} branches instead of three")
        )

    @property
    def raw_lengths(self) -> list[float]:
        """The descending aorta and each arch branch, to their ends."""
        vessels = [self.centerline.vessels[i] for i in self.branches]
        return [self.centerline.trunk.length - self.descending] + [v.tube.length - v.origin for v in vessels]

    def units(self) -> list[str]:
        """The units in which it has a human size, likeliest first."""
        diameter = 2 * typical_radius(self.centerline.trunk)
        return plausible_units(Gauge(self.size, *_ARCH_MM), Gauge(diameter, *_DIAMETER_MM))

    def transformed(self, matrix: Matrix) -> "Aorta":
        scale, centerline = scale_of(matrix), self.centerline.transformed(matrix)
        size, room = self.size * scale, self.room * scale
        handedness = self.handedness * float(np.sign(np.linalg.det(matrix)))
        return Aorta(centerline, self.branches, size, room, self.clear_inlet, handedness)

    def scaled(self, factor: float) -> "Aorta":
        return self.transformed(resizing(factor))


def _last_cut(wall: Wall, centerline: Centerline, vessel: int, start: float, forks: list[int]) -> float:
    """The last position from `start` on at which a vessel can be cut: before its end and its forks."""
    tube = centerline.vessels[vessel].tube
    last = last_whole_section(wall, tube, start)
    for fork in (centerline.vessels[i] for i in forks):
        foot = tube.project(fork.tube.points[:1])[0][0]
        positions = np.linspace(min(max(start, foot - 4 * tube.radius_at(foot)), foot), foot, 40)
        spreads = wall.across(tube, positions).spreads
        bulge = first_rise(positions, spreads - np.minimum.accumulate(spreads) - _BULGE)
        last = min(last, bulge, foot - fork.calibre / 2)
    return max(last, start)


def _room(wall: Wall, centerline: Centerline, branches: list[int], size: float) -> Floats:
    vessels, descending = centerline.vessels, centerline.ostium(branches[-1])
    wide = [
        i for i in centerline.children(0) if vessels[i].calibre > _ILIAC * typical_radius(centerline.trunk)
    ]
    iliacs = [i for i in wide if centerline.ostium(i) > descending + _ABDOMEN * size]
    room = [_last_cut(wall, centerline, 0, descending, iliacs) - descending]
    for i in branches:
        forks = list(filter(centerline.is_fork, centerline.children(i)))
        room.append(_last_cut(wall, centerline, i, vessels[i].free, forks) - vessels[i].origin)
    return np.array(room)


def find_aorta(wall: Wall, centerline: Centerline, inlet: Floats | None = None) -> Aorta:
    """Recognise an aorta in a vessel tree. `inlet` is a point near its inlet, if that is known.

    Raises BadInput if it is not an aorta.
    """
    branches = arch_branches(centerline)
    bend = tightest_bend(centerline.trunk, centerline.ostium(branches[0]), centerline.ostium(branches[-1]))
    if bend is None:
        raise BadInput("The vessel has no aortic arch: it does not turn back on itself around its branches.")
    signs = votes(centerline, branches, bend.size)
    if not (signs.sum() >= 0 if inlet is None else starts_at(centerline, inlet)):
        centerline, branches = centerline.reversed(), branches[::-1]
        bend = bend.reversed(centerline.trunk.length)
    if not bend.whole and centerline.ostium(branches[0]) < _STUMP * bend.size:
        raise BadInput(
            "The aorta starts just before its first branch, which leaves too little of the arch to measure. "
            "Segment more of its ascending part: at least its own width."
        )
    room = _room(wall, centerline, branches, bend.size)
    clear, handedness = (
        inlet is not None or is_clear(signs),
        measure_handedness(centerline, branches[0], bend),
    )
    return Aorta(centerline, tuple(branches), bend.size, room, clear, handedness)
