"""Signs that a segmentation, and not the patient, shaped a vessel's wall.

Each limit lies beyond what disease does: sacs, fusiform aneurysms, coarctations and dissections pass.
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from shapefilters.core.arrays import Floats, Mask, lengths
from shapefilters.core.mesh import Mesh
from shapefilters.core.vessels.arch_model import search_arch
from shapefilters.core.vessels.centerline import Centerline, Vessel
from shapefilters.core.vessels.pieces import solid_of
from shapefilters.core.vessels.profile import calipers, is_sac, own_sections, true_branches, whole_stretch
from shapefilters.core.vessels.sections import Sections
from shapefilters.core.vessels.shaves import shaved_depths
from shapefilters.core.vessels.tube import Tube, outside
from shapefilters.core.vessels.wall import Wall

Flaw = Literal["shaved", "ragged", "leak", "bite", "lost piece"]

# Lengths are in radii of the vessel.
_STEP = 0.25  # Between sections.
_AROUND = 8.0  # A section is compared with those within this length.
_MAIN = 0.6  # A trunk that is thinner than this from some place to its end has become an iliac artery.
_SHAVE = 0.3  # The least depth of a shave. Slices of 5 mm take up to 0.18 off an arch.
_WRINKLED, _RAGGED = 1.15, 0.25  # A section's perimeter over an ellipse's, and the share of such sections.
_OBLONG = 1.38  # A section's caliper over its diameter. Disease keeps a narrowing rounder.
_WIDE, _NARROW, _THREAD = 1.5, 0.75, 0.17  # A section's diameter over that of its neighbours.
_STRAND, _STRAND_LENGTH = 0.4, 2.0  # A coarctation can be as narrow, but not for so long.
_FAR = 4.2  # A sac that is wider than the vessel itself reaches about 3 from the axis.
_STALK = 0.45  # A sac's neck is wider than this share of it.
_RIVAL = 0.85  # Of the trunk's calibre. No branch is so wide...
_MAJOR, _NARROWING = 0.65, 0.88  # ...and the trunk narrows after one that is so wide, since it takes blood.
_BEHIND, _UNTRACED = 4.0, 0.8  # In a branch's radii. So near its origin, no wall stands so far off all tubes.
_CHAMBER, _VALVE = 3.5, 0.85  # The least length of a ventricle, and the valve's width over the aorta's.
_ASCENDING = 1.2  # The least calibre of the aorta after the valve, which an abdominal aneurysm's neck lacks.
_TURNED = -0.5  # The cosine between the limbs of an arch, which follows a valve but not a coarctation.
_BEFORE_APEX = 0.7  # In spans of the arch. A later waist is the arch itself, after an ascending aneurysm.
_LOST, _IN_LINE = 0.25, 0.03  # The share of the volume that a piece may have anywhere, and beyond an end.
_AHEAD = 0.7  # The least cosine between the trunk's direction and the way to a piece that continues it.


def _wrinkles(sections: Sections, widest: Floats) -> Floats:
    """Each section's perimeter over that of the ellipse with its area and caliper (Ramanujan's formula)."""
    a, b = widest / 2, 2 * sections.areas / (np.pi * widest)
    ellipses = np.pi * (3 * (a + b) - np.sqrt((3 * a + b) * (a + 3 * b)))
    return np.bincount(sections.owners, sections.spans) / ellipses


def _around(positions: Floats, values: Floats, reach: float) -> Floats:
    """(2, k) the median of the values within reach before each position, and after it."""
    offsets = np.outer([-reach, reach], np.linspace(0.2, 1, 21))
    return np.median(np.interp(positions[:, None] + offsets[:, None], positions, values), axis=2)


def _valves(trunk: Tube, positions: Floats, diameters: Floats, radius: float) -> Mask:
    """Whether each section is a waist between an ascending aorta and a long, wide bulb at the start."""
    bulb = np.maximum.accumulate(diameters)
    beyond = np.interp(positions[:, None] + np.linspace(0, 4 * radius, 20), positions, diameters).max(axis=1)
    near = (positions > _CHAMBER * radius) & (positions < 3 * _CHAMBER * radius)
    waist = (diameters < _VALVE * beyond) & (bulb > _WIDE * diameters)
    tangents = trunk.tangent_at(positions)
    arch_follows = np.triu(tangents @ tangents.T).min(axis=1) < _TURNED
    valves = near & waist & arch_follows & (bulb > _ASCENDING * beyond) & (beyond > _ASCENDING * 2 * radius)
    if valves.any():
        _, apex, span = search_arch(trunk)
        valves &= positions < apex - _BEFORE_APEX * span
    return valves


def _in_the_trunk(wall: Wall, centerline: Centerline, radius: float) -> Iterator[tuple[Flaw, Floats]]:
    trunk = centerline.trunk
    main = trunk.along[trunk.radii > _MAIN * radius][[0, -1]]
    positions = trunk.spaced(_STEP, *np.clip(main, *whole_stretch(wall, trunk)))
    sections = own_sections(wall, trunk, positions, true_branches(centerline, np.zeros(0)))
    diameters, widest = np.sqrt(4 / np.pi * sections.areas), calipers(sections)
    least, most = np.sort(_around(positions, diameters, _AROUND * radius), axis=0)
    oblong, wrinkles = widest > _OBLONG * diameters, _wrinkles(sections, widest)
    leaking = (oblong & (diameters > _WIDE * most)) | (2 * sections.farthest > _FAR * most)
    leaking |= _valves(trunk, positions, diameters, radius)
    leaking |= _valves(trunk.reversed(), trunk.length - positions[::-1], diameters[::-1], radius)[::-1]
    strand = np.gradient(positions) @ (diameters < _STRAND * least) > _STRAND_LENGTH * radius
    excess: dict[Flaw, Floats] = {
        "shaved": shaved_depths(wall, trunk, positions, sections) - _SHAVE,
        "ragged": wrinkles * ((wrinkles > _WRINKLED).mean() > _RAGGED),
        "leak": diameters * leaking,
        "bite": np.where(oblong, _NARROW, _STRAND if strand else _THREAD) - diameters / least,
    }
    return ((flaw, sections.origins[values.argmax()]) for flaw, values in excess.items() if values.max() > 0)


def _neck(radii: Floats) -> float:
    """The least radius before the greatest."""
    return float(radii[: radii.argmax() + 1].min())


def _passes_by(wall: Wall, centerline: Centerline, vessel: Vessel) -> bool:
    """Whether a branch goes on behind its origin, as a vessel does that only crosses the trunk."""
    near = lengths(wall.mesh.vertices - vessel.tube.point_at(vessel.origin)) < _BEHIND * vessel.calibre
    gaps = outside((other.tube for other in centerline.vessels), wall.mesh.vertices[near])
    return bool(gaps.max(initial=0) > _UNTRACED * vessel.calibre)


def _in_the_branches(wall: Wall, centerline: Centerline, radius: float) -> Iterator[tuple[Flaw, Floats]]:
    """Branches that are too wide for one or that pass by, and bulbs on a stalk."""
    trunk, sides = centerline.trunk, np.outer([-radius, radius], np.arange(1, 7, 0.25))
    for i, vessel in enumerate(centerline.vessels[1:], 1):
        root = i
        while centerline.vessels[root].parent:
            root = centerline.vessels[root].parent
        places = centerline.ostium(root) + sides
        radii = trunk.radius_at(places)
        narrower, wider = np.sort(np.median(radii, axis=1))
        own, beside = vessel.tube.at(np.linspace(vessel.origin, vessel.tube.length, 60)), max(radius, wider)
        limit = _MAJOR if narrower > _NARROWING * wider and root == i else _RIVAL
        foreign = vessel.calibre > limit * beside or (
            vessel.calibre > _MAIN * beside and _passes_by(wall, centerline, vessel)
        )
        if (foreign and not is_sac(vessel, radius)) or (
            own.radii.max() > _MAIN * beside and _neck(own.radii) < _STALK * own.radii.max()
        ):
            yield "leak", own.points[own.radii.argmax()]
        # The trunk can have been traced into the bulb, so that the vessel goes on as this branch.
        for side, along in zip(radii, places, strict=True):
            if vessel.calibre > max(_MAIN * radius, _neck(side)) and _neck(side) < _STALK * side.max():
                yield "leak", trunk.point_at(along[side.argmax()])


def _in_other_pieces(
    wall: Wall, trunk: Tube, radius: float, pieces: list[Mesh]
) -> Iterator[tuple[Flaw, Floats]]:
    """Large pieces, and those as wide as the trunk that lie ahead of its ends."""
    for piece in map(solid_of, pieces):
        share, wide = piece.volume / wall.mesh.volume, 2 * piece.volume / piece.area > _STALK * radius
        for end in (trunk, trunk.reversed()):
            step = piece.vertices[lengths(piece.vertices - end.points[-1]).argmin()] - end.points[-1]
            ahead = step @ end.tangents[-1] > _AHEAD * lengths(step) or lengths(step) < radius
            if share > _LOST or (share > _IN_LINE and wide and ahead and end.radii[-1] > _MAIN * radius):
                yield "lost piece", piece.centroid


def flaws_of(wall: Wall, centerline: Centerline, pieces: list[Mesh]) -> dict[Flaw, Floats]:
    """The (3,) place of each kind of flaw that shows. `pieces` are the surface's others, beside the wall."""
    trunk = centerline.trunk
    radii = trunk.radius_at(np.linspace(0, trunk.length, 400))
    radius = float(np.quantile(radii, 0.4, weights=radii, method="inverted_cdf"))  # Long iliacs count little.
    flaws = dict(_in_the_branches(wall, centerline, radius)) | dict(_in_the_trunk(wall, centerline, radius))
    if "shaved" in flaws:
        flaws.pop("bite", None)
    return flaws | dict(_in_other_pieces(wall, trunk, radius, pieces))
