"""The size of a trunk's cross-sections from end to end. A sac counts, and a branch does not."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shapefilters.core.arrays import Floats, Mask, Matrix, Points, lengths, normalised
from shapefilters.core.transform import scale_of
from shapefilters.core.vessels.aorta import Aorta, Course
from shapefilters.core.vessels.arch import is_pouch, typical_radius
from shapefilters.core.vessels.centerline import Centerline, Vessel
from shapefilters.core.vessels.centring import roundness
from shapefilters.core.vessels.ends import last_whole_section
from shapefilters.core.vessels.root import Root, root_of
from shapefilters.core.vessels.sections import Sections
from shapefilters.core.vessels.tube import Tube
from shapefilters.core.vessels.wall import Wall

_STEP = 0.1  # Between sections, in local radii: fine enough for the waist of a coarctation.
_SAC_CALIBRE, _SAC_LENGTH = 0.45, 2.5  # In radii of the trunk, and in its own. A side branch is thinner.
_FILLET = 0.75  # How far a branch's opening reaches beyond its lumen, in its radii.
_ON_THE_WALL = 0.3  # In radii.
_NECK = 1.0  # In radii. The wall this near to the trunk says best what a loop has run into.
_SPIKE = 0.4  # In radii each way. At a branch, a shorter peak of the profile is a rest of its opening.
_END_ZONE, _TIP = 2.5, 0.8  # Within these radii of an end, a section with less than this share is its tip.
_CALIPERS = 60  # Directions, which miss the widest by 0.03% at most.


@dataclass(frozen=True, eq=False)
class Profile:
    """Lengths are in the unit of the course's coordinates."""

    course: Course
    positions: Floats
    diameters: Floats  # Of the circle with the section's area.
    calipers: Floats  # The greatest distance across the section.
    shown: tuple[int, int]  # The range of sections that the trunk's ends do not narrow.
    root: Root | None

    def between(self, start: float = 0.0, end: float = np.inf) -> tuple[Floats, Floats]:
        """Positions and diameters over a stretch, as far as the ends do not narrow it."""
        positions, diameters = self.positions[slice(*self.shown)], self.diameters[slice(*self.shown)]
        start, end = np.clip([start, end], *positions[[0, -1]])
        inner = np.r_[start, positions[(positions > start) & (positions < end)], end]
        return inner, np.asarray(np.interp(inner, positions, diameters))

    def volume(self, start: float = 0.0, end: float = np.inf) -> float:
        """What the trunk holds between two positions."""
        areas = np.pi / 4 * self.diameters**2
        held = np.r_[0, np.cumsum(np.diff(self.positions) * (areas[1:] + areas[:-1]) / 2)]
        return float(np.ptp(np.interp([start, end], self.positions, held)))

    def transformed(self, matrix: Matrix) -> "Profile":
        scale = scale_of(matrix)
        sizes = {name: scale * getattr(self, name) for name in ("positions", "diameters", "calipers")}
        return replace(
            self, course=self.course.transformed(matrix), root=self.root and self.root.scaled(scale), **sizes
        )


def is_sac(vessel: Vessel, trunk_radius: float) -> bool:
    """Whether a branch is too short and wide for a side branch's stub."""
    short = vessel.tube.length - vessel.origin < _SAC_LENGTH * vessel.calibre
    return is_pouch(vessel, trunk_radius) or (short and vessel.calibre > _SAC_CALIBRE * trunk_radius)


def true_branches(centerline: Centerline, ostia: Floats) -> list[Vessel]:
    """The vessels that are no sacs. Those that leave the trunk at `ostia` are known not to be."""
    radius = typical_radius(centerline.trunk)
    return [
        vessel
        for i, vessel in enumerate(centerline.vessels[1:], 1)
        if not is_sac(vessel, radius) or np.isclose(centerline.ostium(i), ostia).any()
    ]


def own_sections(wall: Wall, trunk: Tube, positions: Floats, branches: list[Vessel]) -> Sections:
    """The trunk's sections, closed along its own wall where they run into a branch, or around a kink."""
    sections = wall.across(trunk, positions)
    radii, reaches = sections.radii[sections.owners], lengths(sections.spokes)
    beyond = np.flatnonzero(reaches > radii)
    points, outside = sections.points[beyond], (reaches - radii)[beyond]
    foreign, far = np.zeros(len(beyond), bool), np.flatnonzero(outside > _ON_THE_WALL * radii[beyond])
    feet, gaps = trunk.project(points[far])
    elsewhere = np.abs(feet - positions[sections.owners[beyond[far]]]) > radii[beyond[far]]
    foreign[far] = elsewhere & (gaps < _ON_THE_WALL * trunk.radius_at(feet))
    for branch in branches:
        tube = branch.tube.at(branch.tube.spaced(0.5, branch.origin))
        margin = 3 * tube.radii.max()
        near = (
            (points > tube.points.min(axis=0) - margin) & (points < tube.points.max(axis=0) + margin)
        ).all(axis=1)
        feet, gaps = tube.project(points[near])
        foreign[near] |= gaps < np.minimum(outside[near], _FILLET * tube.radius_at(feet))
    # A loop may follow a branch to places that lie far from its axis, such as a cap or a fork.
    firsts = np.diff(beyond[far], prepend=-2) > 1
    runs, necks = np.cumsum(firsts) - 1, outside[far] < _NECK * radii[beyond[far]]
    votes = (foreign[far] - 0.5) * np.where(necks, 1, 0.1)
    foreign[far] |= (np.bincount(runs, votes) > 0)[runs]
    moved, closed = beyond[foreign], sections.points.copy()
    closed[moved] -= sections.spokes[moved] * (1 - radii[moved] / reaches[moved])[:, None]
    return replace(sections, points=closed)


def at_openings(trunk: Tube, positions: Floats, branches: list[Vessel]) -> Mask:
    """Whether each position of the trunk lies at the opening of a branch."""
    near = np.zeros(len(positions), bool)
    for branch in (branch for branch in branches if not branch.parent):
        first, last = np.sort(trunk.project(branch.tube.point_at(np.array([0, branch.free])))[0])
        near |= (positions > first - 2 * branch.calibre) & (positions < last + 2 * branch.calibre)
    return near


def without_spikes(values: Floats, where: Mask, reach: int) -> Floats:
    """The values, in some places without their peaks of up to twice so many steps: a grey opening."""
    opened = values
    for extreme in (np.min, np.max):
        opened = extreme(sliding_window_view(np.pad(opened, reach, "edge"), 2 * reach + 1), axis=1)
    return np.where(where, opened, values)


def plane_axes(normals: Points) -> tuple[Points, Points]:
    """Two directions at right angles in each plane."""
    first = normalised(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)]))
    return first, np.cross(normals, first)


def calipers(sections: Sections) -> Floats:
    """The greatest distance across each section."""
    flat = np.column_stack(
        [
            np.einsum("ij,ij->i", sections.spokes, axis[sections.owners])
            for axis in plane_axes(sections.normals)
        ]
    )
    angles = np.linspace(0, np.pi, _CALIPERS, endpoint=False)
    reaches, starts = np.column_stack([np.cos(angles), np.sin(angles)]) @ flat.T, sections.starts[:-1]
    return (np.maximum.reduceat(reaches, starts, axis=1) - np.minimum.reduceat(reaches, starts, axis=1)).max(
        axis=0
    )


def whole_stretch(wall: Wall, trunk: Tube) -> tuple[float, float]:
    """From where to where the sections miss the trunk's ends, and the last radius before each."""
    behind, last = (last_whole_section(wall, way, trunk.length / 2) for way in (trunk.reversed(), trunk))
    margins = np.minimum(trunk.radii[[0, -1]], 0.4 * trunk.length)
    return max(trunk.length - behind, margins[0]), min(last, trunk.length - margins[1])


def _first_shown(positions: Floats, diameters: Floats, whole: int, zone: float) -> int:
    """The widest section up to the first whole one or, if the trunk begins in a tip, the first past that."""
    widest = int(diameters[positions <= max(zone, positions[0])].argmax())
    tip = np.flatnonzero(diameters[:widest] < _TIP * diameters[widest])
    return int(max(diameters[: whole + 1].argmax(), tip.max(initial=-1) + 1))


def profile_of(wall: Wall, course: Course, centerline: Centerline | None = None) -> Profile:
    """The profile along a course. Without its centerline, whatever stands out is taken for a branch.

    Near an end only what is wider counts, such as an aortic root: a rounded end narrows, and is no stenosis.
    """
    trunk = course.trunk
    positions = trunk.spaced(_STEP, trunk.radii[0] / 50, trunk.length - trunk.radii[-1] / 50)
    branches = true_branches(centerline, course.ostia) if centerline else []
    sections = own_sections(wall, trunk, positions, branches)
    own = 1.0 if centerline else roundness(sections)
    diameters = np.sqrt(4 / np.pi * (own * sections.areas + (1 - own) * sections.lumens[1]))
    widest = own * calipers(sections) + (1 - own) * diameters
    # A loop that misses the centerline is that of a pit, or of another vessel.
    whole, openings = sections.surround, at_openings(trunk, positions, branches)
    diameters, widest = (
        without_spikes(np.interp(positions, positions[whole], values[whole]), openings, round(_SPIKE / _STEP))
        for values in (diameters, widest)
    )
    start, end = np.searchsorted(positions, whole_stretch(wall, trunk))
    zone = min(_END_ZONE * max(wall.radius, typical_radius(trunk)), trunk.length / 4)
    shown = (
        _first_shown(positions, diameters, start, zone),
        len(positions)
        - _first_shown(trunk.length - positions[::-1], diameters[::-1], len(positions) - end, zone),
    )
    return Profile(
        course, positions, diameters, widest, shown, root_of(wall, trunk) if len(course.arch) else None
    )


def aortic_profile(wall: Wall, aorta: Aorta) -> Profile:
    """An aorta's profile. A waist too near its arch is no root."""
    profile = profile_of(wall, aorta.course, aorta.centerline)
    return replace(profile, root=None) if aorta.root is None else profile
