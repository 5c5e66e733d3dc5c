"""An aorta: its centerline from the inlet, its arch and branches, its unit, and where it can be cut."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from shapefilters.core.arrays import Floats, Matrix, Points
from shapefilters.core.errors import BadInput
from shapefilters.core.transform import resizing, scale_of
from shapefilters.core.units import Gauge, plausible_units
from shapefilters.core.vessels.arch import arch_branches, named_branches, tightest_bend, typical_radius
from shapefilters.core.vessels.arch_model import fit_arch, search_arch
from shapefilters.core.vessels.centerline import Centerline
from shapefilters.core.vessels.ends import last_cut, last_whole_section
from shapefilters.core.vessels.handedness import measure_handedness
from shapefilters.core.vessels.inlet import Reading, is_clear, starts_at, votes
from shapefilters.core.vessels.root import root_of
from shapefilters.core.vessels.tube import Tube
from shapefilters.core.vessels.wall import Wall
from shapefilters.core.vessels.wholeness import Part, is_an_arch, missing_part

InletAnchor = Literal["end", "root", "branch", "apex"]
TrunkAnchor = Literal["branch", "apex"]

USUAL_BRANCHES = ("brachiocephalic", "left_carotid", "left_subclavian")
_VARIANTS = ("no branches", "one branch", "two branches", "usual", "four branches")
_LENGTHS = ("apex", "span", "size", "start", "room", "widest")
_ARCH_MM = (10.0, 180.0)  # From a preterm baby to a giant aneurysm, and so is the range below.
_DIAMETER_MM = (4.0, 70.0)
_ILIAC, _ABDOMEN = 0.5, 3.0  # An iliac artery's least calibre in aortic radii, and distance in spans.
_ARCH = (-0.35, 0.0)  # Where the first and the last branch usually arise, in spans from the apex.
_JUNCTION = 0.8  # In spans before the apex. A root ends at 0.9 to 1.7, so a nearer waist is something else.
_COMMON_ORIGIN = 3.0  # In its radii. A brachiocephalic artery forks later, unless it gives off a carotid.
_SLIDE = 0.25  # In spans. With too little of its descending limb, the model slides down the ascending aorta.
_LATEST = 1.9  # In the widest spans. No ascending aorta is so long, so a later apex is that of a kink.
_END_MARGIN = 0.5  # In radii. Nearer to where a segmentation stops, it is rounded, and its axis is a guess.


@dataclass(frozen=True, eq=False)
class Course:
    """A trunk from its inlet. An aorta's has the position of each arch branch, and the arch's two ends."""

    trunk: Tube
    ostia: Floats
    arch: Floats = field(default_factory=lambda: np.zeros(0))

    def transformed(self, matrix: Matrix) -> "Course":
        scale = scale_of(matrix)
        return Course(self.trunk.transformed(matrix), self.ostia * scale, self.arch * scale)

    def between(self, start: float, end: float) -> "Course":
        """The stretch from one position to another."""
        return Course(self.trunk.between(start, end), self.ostia - start, self.arch.clip(start, end) - start)


@dataclass(frozen=True, eq=False)
class Aorta:
    """Lengths are in the unit of the centerline's coordinates, and positions are on its trunk."""

    centerline: Centerline  # Its trunk starts at the inlet.
    branches: tuple[int, ...]  # The vessels that arise from the arch, in order. There may be none.
    apex: float  # The position and the span of the arch model, which branches and ends do not move.
    span: float
    size: float  # The span of the tightest half turn around the branches; without any, the model's.
    root: float | None  # The position of the sinotubular junction, if the root shows.
    start: float  # The first position at which a section misses the trunk's end.
    room: Floats  # The longest cut of the descending aorta, and of each arch branch.
    missing: Part  # What was not segmented, or too little of it for a whole aorta.
    clear_inlet: bool  # Whether the user named the inlet, or its signs agree.
    handedness: float  # In degrees; a mirror image has the opposite.
    widest: float = np.inf  # The most that the model may span.

    @property
    def course(self) -> Course:
        ostia = np.array([self.centerline.ostium(i) for i in self.branches])
        return Course(self.centerline.trunk, ostia, _arch_ends(ostia, self.apex, self.span))

    @property
    def descending(self) -> float:
        """The position at which the descending aorta starts: at the last arch branch."""
        return float(self.course.arch[1])

    @property
    def first_cut(self) -> float:
        """The first position at which a cut does not depend on where the segmentation stopped."""
        return self.start + _END_MARGIN * float(self.centerline.trunk.radius_at(self.start))

    def anchor(self, name: InletAnchor, reach: float = np.inf, *, last: bool = False) -> float | None:
        """The position from which a cut is measured, if it shows. Of the branches, it is the first or `last`.

        The apex is fitted as if the trunk ended at `reach` after it, as another case's may.
        """
        if name == "apex":
            fitted = fit_arch(self.centerline.trunk, self.apex, self.span, reach, self.widest).apex
            return max(fitted, self.apex - _SLIDE * self.span)
        if name == "branch":
            return float(self.course.ostia[-last]) if self.branches else None
        return self.root if name == "root" else None

    def within(self, widest: float) -> "Aorta":
        """With an arch model of at most this span. A wider one has taken in a bend of the descending aorta.

        A limit in radii would need no unit, but would let a dilation move the apex.
        """
        held = replace(self, widest=widest)
        if self.span > widest:
            arch = fit_arch(self.centerline.trunk, self.apex, widest, widest=widest)
            held = replace(
                held, apex=arch.apex, span=arch.span, size=self.size if self.branches else arch.span
            )
            held = replace(held, room=np.r_[self.descending + self.room[0] - held.descending, self.room[1:]])
        late = held.apex > _LATEST * widest and len(self.branches) < 2
        return replace(held, missing=self.missing or "arch") if late else held

    @property
    def branch_names(self) -> tuple[str, ...]:
        return (
            tuple(f"branch_{k}" for k in range(1, len(self.branches) + 1)) if self.variant else USUAL_BRANCHES
        )

    @property
    def branching(self) -> str:
        """The arch's variant in a word or two."""
        count, centerline = len(self.branches), self.centerline
        if count == 2:
            first = self.branches[0]
            forks = any(map(centerline.is_fork, centerline.children(first)))
            if forks and self.room[1] < _COMMON_ORIGIN * centerline.vessels[first].calibre:
                return "bovine"
        return _VARIANTS[count] if count < len(_VARIANTS) else f"{count} branches"

    @property
    def variant(self) -> str:
        """`branching`, or empty for the usual three branches."""
        return "" if len(self.branches) == len(USUAL_BRANCHES) else self.branching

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
        scale = scale_of(matrix)
        return replace(
            self,
            centerline=self.centerline.transformed(matrix),
            root=None if self.root is None else self.root * scale,
            handedness=self.handedness * float(np.sign(np.linalg.det(matrix))),
            **{name: getattr(self, name) * scale for name in _LENGTHS},
        )

    def scaled(self, factor: float) -> "Aorta":
        return self.transformed(resizing(factor))


def _arch_ends(ostia: Floats, apex: float, span: float) -> Floats:
    """The first and the last arch branch. Where fewer than two show, the places at which they usually are."""
    return ostia[[0, -1]] if len(ostia) > 1 else np.maximum(apex + span * np.array(_ARCH), 0)


def _room(wall: Wall, centerline: Centerline, branches: list[int], descending: float, span: float) -> Floats:
    vessels, radius = centerline.vessels, typical_radius(centerline.trunk)
    wide = [i for i in centerline.children(0) if vessels[i].calibre > _ILIAC * radius]
    iliacs = [i for i in wide if centerline.ostium(i) > descending + _ABDOMEN * span]
    room = [last_cut(wall, centerline, 0, descending, iliacs) - descending]
    for i in branches:
        forks = list(filter(centerline.is_fork, centerline.children(i)))
        room.append(last_cut(wall, centerline, i, vessels[i].free, forks) - vessels[i].origin)
    return np.array(room)


def _readings(wall: Wall, centerline: Centerline) -> list[Reading]:
    """The tree from each end of its trunk, with the arch model on the likeliest bend."""
    ways = [centerline, centerline.reversed()]
    found = [search_arch(way.trunk) for way in ways]
    if found[1] < found[0]:
        ways.reverse()
    _, apex, span = min(found)
    return [
        Reading(way, fit_arch(way.trunk, at, span), root_of(wall, way.trunk))
        for way, at in zip(ways, (apex, centerline.trunk.length - apex), strict=True)
    ]


def find_aorta(
    wall: Wall,
    centerline: Centerline,
    inlet: Floats | None = None,
    branches: int | Points | None = None,
    *,
    lps: bool = False,
) -> Aorta:
    """Recognise an aorta in a vessel tree. Raises BadInput if it has no arch.

    If they are known, `inlet` is a point near the inlet, and `branches` the number of arch branches or
    a (k, 3) point on each. With `lps`, the coordinates follow the patient's axes.
    """
    likelier, other = _readings(wall, centerline)
    signs = votes(likelier, other, lps=lps)
    reading = (
        likelier if (signs.sum() >= 0 if inlet is None else starts_at(likelier.centerline, inlet)) else other
    )
    centerline, arch, root, trunk = reading.centerline, reading.arch, reading.root, reading.centerline.trunk
    chosen = (
        arch_branches(centerline, arch) if branches is None else named_branches(centerline, arch, branches)
    )
    ostia = np.array([centerline.ostium(i) for i in chosen])
    ends = _arch_ends(ostia, arch.apex, arch.span)
    bend = tightest_bend(trunk, *ostia[[0, -1]] if chosen else ends)
    if bend is None or not is_an_arch(reading, chosen):
        raise BadInput(
            "The vessel has no aortic arch: it does not turn back on itself. If it is a thoracic aorta, its "
            "arch or a limb is missing, or lies outside the image."
        )
    # The wall around a branch's opening faces the inlet as a lid does.
    tubular = ostia[0] - 2 * centerline.vessels[chosen[0]].calibre if chosen else arch.apex
    return Aorta(
        centerline,
        tuple(chosen),
        apex=arch.apex,
        span=arch.span,
        size=bend.size if chosen else arch.span,
        root=root.junction if root and root.junction < arch.apex - _JUNCTION * arch.span else None,
        start=trunk.length - last_whole_section(wall, trunk.reversed(), trunk.length - tubular),
        room=_room(wall, centerline, chosen, ends[1], arch.span),
        missing=missing_part(reading, ostia / bend.size),
        clear_inlet=inlet is not None or is_clear(signs, reading),
        handedness=measure_handedness(centerline, arch, chosen, bend),
    )
