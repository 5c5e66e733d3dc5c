"""A vessel without an arch: its inlet, the anatomy that anchors its cuts, and where it can be cut."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from shapefilters.core.arrays import Floats, Matrix
from shapefilters.core.transform import scale_of
from shapefilters.core.vessels.centerline import Centerline
from shapefilters.core.vessels.ends import last_cut, last_whole_section
from shapefilters.core.vessels.fork import Fork, main_fork
from shapefilters.core.vessels.inlet import starts_at
from shapefilters.core.vessels.root import Root, root_of
from shapefilters.core.vessels.wall import Wall

Anchor = Literal["fork", "root", "end"]

_WIDE = (
    0.4  # Of a limb's radius. A limb ends where it gives off a branch as wide, such as the internal iliac.
)
_END_MARGIN = 0.5  # In radii. Nearer to where a segmentation stops, it is rounded.


@dataclass(frozen=True, eq=False)
class Anchored:
    """Lengths are in the unit of the centerline's coordinates."""

    centerline: Centerline  # Its trunk starts at the inlet.
    fork: Fork | None
    root: Root | None
    start: float  # The first position at which the trunk can be cut.
    ends: Floats  # The last such position on the trunk, and on a fork's branch.
    clear_inlet: bool  # Whether the user or the anatomy named the inlet. Otherwise it is the wider end.

    @property
    def anchor(self) -> Anchor:
        return "fork" if self.fork else "root" if self.root else "end"

    def marks(self, anchor: Anchor) -> Floats | None:
        """The position of an anchor on each vessel that is cut after it; None if it does not show."""
        if anchor == "fork":
            return self.fork.carina if self.fork else None
        if anchor == "root":
            return np.array([self.root.junction]) if self.root else None
        return np.array([self.start])

    def rooms(self, anchor: Anchor) -> tuple[float, float] | None:
        """How far before an anchor, and how far after it, a cut is clear of the vessel's ends."""
        if (marks := self.marks(anchor)) is None:
            return None
        trunk = self.centerline.trunk
        first, last = _END_MARGIN * trunk.radius_at(np.array([self.start, self.ends[0]]))
        return float(marks[0] - self.start - first), float((self.ends[: len(marks)] - marks).min() - last)

    def transformed(self, matrix: Matrix) -> "Anchored":
        scale = scale_of(matrix)
        return replace(
            self,
            centerline=self.centerline.transformed(matrix),
            fork=self.fork.scaled(scale) if self.fork else None,
            root=self.root.scaled(scale) if self.root else None,
            start=scale * self.start,
            ends=scale * self.ends,
        )


def _limb_end(wall: Wall, centerline: Centerline, vessel: int, carina: float) -> float:
    tube = centerline.vessels[vessel].tube
    forks = [
        i
        for i in centerline.children(vessel)
        if (at := centerline.ostium(i)) > carina
        and centerline.vessels[i].calibre > _WIDE * tube.radius_at(at)
    ]
    return last_cut(wall, centerline, vessel, carina, forks)


def _strength(fork: tuple[Fork, float] | None, root: Root | None) -> tuple[float, bool, float]:
    """How strongly they say that the trunk starts at the inlet. A fork is the surest sign."""
    bulge = root.diameters[1] / root.diameters[2] if root else 0.0
    return fork[1] if fork else 0.0, bool(root and root.annulus is not None), bulge


def find_anchors(wall: Wall, centerline: Centerline, inlet: Floats | None = None) -> Anchored:
    """Find a vessel's main fork and its aortic root, if they show. `inlet` is a point near the inlet."""
    ways = [way for way in (centerline, centerline.reversed()) if inlet is None or starts_at(way, inlet)]
    options = [(way, main_fork(wall, way), root_of(wall, way.trunk)) for way in ways or [centerline]]
    centerline, found, root = max(options, key=lambda option: _strength(*option[1:]))
    trunk, fork = centerline.trunk, found[0] if found else None
    start = trunk.length - last_whole_section(wall, trunk.reversed(), trunk.length / 2)
    if fork:
        pairs = zip((0, fork.branch), fork.carina, strict=True)
        ends = [_limb_end(wall, centerline, vessel, carina) for vessel, carina in pairs]
    else:
        ends = [last_whole_section(wall, trunk, trunk.length / 2)]
    return Anchored(centerline, fork, root, start, np.array(ends), inlet is not None or bool(fork or root))
