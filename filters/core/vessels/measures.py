"""Measures of a vessel's trunk, in the unit of its coordinates."""

import numpy as np

from shapefilters.core.arrays import Floats, dots, lengths, normalised
from shapefilters.core.vessels.aorta import Course
from shapefilters.core.vessels.arch import any_arch, tightest_bend
from shapefilters.core.vessels.profile import Profile
from shapefilters.core.vessels.tube import Tube

Measures = dict[str, float | Floats]

PARTS = ("ascending", "arch", "descending")
_ANEURYSM = 1.5  # Times the diameter of the vessel beside it, as surgeons define one.
_BESIDE = 6.0  # In diameters.
_BEND = 0.75  # Curvature is taken over this many radii each way, since a wall cannot show shorter bends.


def curvatures(trunk: Tube) -> Floats:
    """One over the radius of the bend, at even steps. The ends are left out: they are drawn straight."""
    margins = np.minimum((1 + _BEND) * trunk.radii[[0, -1]], trunk.length / 2.5)
    positions = np.linspace(margins[0], trunk.length - margins[1], 200)
    reach = _BEND * trunk.radius_at(positions)
    return lengths(trunk.tangent_at(positions + reach) - trunk.tangent_at(positions - reach)) / (2 * reach)


def tortuosity(tube: Tube) -> float:
    """The length over the distance between the ends, less one: 0 for a straight vessel."""
    return float(tube.length / lengths(tube.points[-1] - tube.points[0]) - 1)


def arch_extent(trunk: Tube, arch: Floats) -> tuple[float, float] | None:
    """The height and width of the centerline over the shortest line from the inlet to the other limb.

    If the arch's ends are not given, the nearer end of the trunk is its inlet. None if there is no arch.
    """
    bend = tightest_bend(trunk, *arch) if len(arch) else any_arch(trunk)
    if bend is None:
        return None
    far = bend.end
    if not len(arch) and bend.start > trunk.length - bend.end:
        trunk, far = trunk.reversed(), trunk.length - bend.start
    beyond = np.linspace(min(far, trunk.length), trunk.length, 500)
    across = beyond[lengths(trunk.point_at(beyond) - trunk.points[0]).argmin()]
    offsets = trunk.point_at(np.linspace(0, across, 500)) - trunk.points[0]
    along = offsets @ normalised(offsets[-1])
    return float(np.sqrt((dots(offsets, offsets) - along**2).max())), float(np.ptp(along))


def stretch_of(profile: Profile, course: Course) -> Floats:
    """The positions on a profile between which a part of its course lies."""
    return profile.course.trunk.project(course.trunk.points[[0, -1]])[0]


def aneurysm_outside(profile: Profile, start: float, end: float) -> tuple[float, float] | None:
    """The position and diameter of the widest aneurysm before `start` or beyond `end`."""
    positions, diameters = profile.between()
    inward = np.where(positions < start, 1, -1)[:, None] * np.linspace(0, _BESIDE, 31) * np.median(diameters)
    beside = np.quantile(np.interp(positions[:, None] + inward, positions, diameters), 0.4, axis=1)
    found = diameters * ((positions < start) | (positions > end)) * (diameters > _ANEURYSM * beside)
    inside = np.interp(np.where(positions < start, start, end), positions, diameters)
    widest = int((found * (diameters > inside)).argmax())  # Else only its shoulder is outside.
    return (float(positions[widest]), float(diameters[widest])) if found[widest] > inside[widest] else None


def clinical_measures(profile: Profile) -> Measures:
    """The largest diameters and the volumes of all of a profile, and its root."""
    positions, diameters = profile.between()
    measures: Measures = {
        "diameter_max": float(diameters.max()),
        "diameter_max_position": float(positions[diameters.argmax()]),
        "caliper_max": float(profile.calipers[slice(*profile.shown)].max()),
        "volume": profile.volume(),
    }
    if len(arch := profile.course.arch):
        for part, start, end in zip(PARTS, [0, *arch], [*arch, np.inf], strict=True):
            measures[f"{part}_diameter_max"] = float(profile.between(start, end)[1].max())
            measures[f"{part}_volume"] = profile.volume(start, end)
    if len(arch) or profile.root:
        sizes = profile.root.diameters if profile.root else (None, None, None)
        for level, size in zip(("annulus", "sinus", "junction"), sizes, strict=True):
            measures[f"{level}_diameter"] = np.nan if size is None else size
    return measures | {"diameter_positions": positions, "diameters": diameters}


def measure(course: Course, profile: Profile) -> Measures:
    """Every measure by its name. The clinical ones are of the whole `profile` that the course lies in."""
    trunk = course.trunk
    (first, last), bends = stretch_of(profile, course), curvatures(trunk)
    positions, diameters = profile.between(first, last)
    measures: Measures = {
        "centerline_length": trunk.length,
        "diameter_min": float(diameters.min()),
        "diameter_mean": float(
            np.interp(np.linspace(positions[0], positions[-1], 1001), positions, diameters).mean()
        ),
        "curvature_mean": float(bends.mean()),
        "curvature_max": float(bends.max()),
        "tortuosity": tortuosity(trunk),
    }
    if extent := arch_extent(trunk, course.arch):
        measures["arch_height"], measures["arch_width"] = extent
    if len(arch := course.arch):
        for part, start, end in zip(PARTS, [0, *arch], [*arch, trunk.length], strict=True):
            measures[f"{part}_length"] = float(end - start)
            measures[f"{part}_diameter"] = float(
                np.median(np.interp(first + np.linspace(start, end, 101), positions, diameters))
            )
        # A cohort's cut of the inlet would make this the same in all its cases.
        measures["ascending_length"] = float(profile.course.arch[0])
        if arch[1] < trunk.length:
            measures["descending_tortuosity"] = tortuosity(trunk.between(arch[1], trunk.length))
    return measures | clinical_measures(profile)
