"""Signs that a segmentation, and not the patient, shaped a vessel's wall."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from shapefilters.core.arrays import Floats, Mask, Points, dots, lengths
from shapefilters.core.mesh import Mesh
from shapefilters.core.vessels.arch import is_pouch
from shapefilters.core.vessels.centerline import Centerline
from shapefilters.core.vessels.pieces import solid_of
from shapefilters.core.vessels.profile import calipers, own_sections, plane_axes, true_branches, whole_stretch
from shapefilters.core.vessels.sections import Sections
from shapefilters.core.vessels.tube import Tube
from shapefilters.core.vessels.wall import Wall

Kind = Literal["shaved", "ragged", "leak", "bite", "lost piece"]

# Lengths are in radii of the vessel.
_STEP, _CORNERS = 0.2, 64  # Between sections, and around each.
_MAIN = 0.6  # A trunk that is thinner than this from some place to its end has become an iliac artery.
_FLAT, _THICKNESS = np.cos(np.radians(3)), 0.02
_FACE, _SHAVE = (
    0.7,
    0.22,
)  # The least extent and depth of a shave. Slices of 5 mm take up to 0.18 off an arch.
_BEYOND = 0.06  # The slope by which a flat face's plane is uncertain.
_SLANT = 3.5  # A flat end that reaches further along the vessel is a shave too.
_WRINKLED, _RAGGED = 1.15, 0.25  # A section's perimeter over an ellipse's, and the share of such sections.
_OBLONG = 1.38  # A section's caliper over its diameter. A large sac gives 1.3.
_WIDE, _NARROW, _THREAD = 1.5, 0.65, 0.17  # A section's diameter over that of its neighbours.
_FAR = 4.2  # A sac that is wider than the vessel itself reaches about 3 from the axis.
_STALK = 0.45  # A sac's neck is wider than this share of it.
_RIVAL = 0.85  # No branch is so wide.
_CHAMBER, _VALVE = 3.5, 0.85  # The least length of a ventricle, and the valve's width over the aorta's.
_LOST, _IN_LINE = 0.25, 0.03  # The share of the volume that a piece may have anywhere, and beyond an end.


@dataclass(frozen=True)
class Flaw:
    kind: Kind
    place: Floats


def _outlines(wall: Wall, sections: Sections) -> tuple[Points, Points]:
    """(k, n, 3) evenly spaced places around each section, from its origin, and the wall's normal at each."""
    ends = np.cumsum(sections.spans)
    lasts = ends[sections.starts[1:] - 1]
    wanted = lasts[:, None] - np.diff(lasts, prepend=0)[:, None] * (np.arange(_CORNERS) + 0.5) / _CORNERS
    spans = np.searchsorted(ends, wanted)
    shares = ((ends[spans] - wanted) / np.maximum(sections.spans[spans], np.finfo(float).tiny))[..., None]
    spokes = shares * sections.spokes[spans] + (1 - shares) * sections.spokes[sections.following[spans]]
    return spokes, wall.mesh.face_normals[sections.faces[spans]]


def _shaves(wall: Wall, trunk: Tube, positions: Floats, sections: Sections) -> Floats:
    """For each section, how much a flat face takes off the circle through the rest of it."""
    spokes, normals = _outlines(wall, sections)
    radii, every = np.sqrt(sections.areas / np.pi), np.arange(len(positions))
    heights = normals @ spokes.transpose(0, 2, 1) - np.einsum("knc,knc->kn", normals, spokes)[..., None]
    coplanar = (normals @ normals.transpose(0, 2, 1) > _FLAT) & (
        np.abs(heights) < _THICKNESS * radii[:, None, None]
    )
    best = coplanar.sum(axis=2).argmax(axis=1)
    flat, normal, spoke = coplanar[every, best], normals[every, best], spokes[every, best]
    widths = flat.mean(axis=1) * np.bincount(sections.owners, sections.spans)

    first, second = plane_axes(sections.normals)
    x, y = (np.einsum("knc,kc->kn", spokes, axis) for axis in (first, second))
    terms = np.stack([2 * x, 2 * y, np.ones_like(x)], axis=2) * ~flat[..., None]
    a, b, c = (np.linalg.pinv(terms) @ (x**2 + y**2)[..., None])[..., 0].T
    circle, tilt = np.sqrt(np.abs(c + a**2 + b**2)), np.hypot(dots(normal, first), dots(normal, second))
    depths = 1 - dots(spoke - a[:, None] * first - b[:, None] * second, normal) / np.maximum(
        tilt * circle, radii / 10
    )

    for end, position in ((trunk.points[0], 0), (trunk.points[-1], trunk.length)):
        on_plane = np.abs(dots(end - sections.origins - spoke, normal)) < circle / 2
        depths[on_plane & (np.abs(positions - position) < _SLANT * circle)] = 0
    faced = (widths > _FACE * radii) & (depths > _SHAVE)
    places = sections.origins + spoke
    gaps = np.abs(normal @ places.T - dots(normal, places)[:, None])
    same = faced & (normal @ normal.T > _FLAT) & (gaps < _THICKNESS * radii)
    faced &= same.sum(axis=1) * _STEP > _FACE
    for k in np.flatnonzero(faced):  # Nothing lies beyond the field of view.
        offsets = wall.mesh.vertices - places[k]
        faced[k] = (offsets @ normal[k] < _BEYOND * (lengths(offsets) + 2 * radii[k])).all()
    return depths * faced


def _wrinkles(sections: Sections, widest: Floats) -> Floats:
    """Each section's perimeter over that of the ellipse with its area and caliper (Ramanujan's formula)."""
    a, b = widest / 2, 2 * sections.areas / (np.pi * widest)
    return np.bincount(sections.owners, sections.spans) / (
        np.pi * (3 * (a + b) - np.sqrt((3 * a + b) * (a + 3 * b)))
    )


def _around(positions: Floats, values: Floats, reach: float) -> tuple[Floats, Floats]:
    """The median of the values within reach before each position, and after it."""
    offsets = np.linspace(0.2, 1, 21) * reach
    before, after = (np.interp(positions[:, None] + way * offsets, positions, values) for way in (-1, 1))
    return np.median(before, axis=1), np.median(after, axis=1)


def _chambers(positions: Floats, diameters: Floats, radius: float) -> Mask:
    """Whether the trunk starts with a long, wide bulb before each section, which is a waist."""
    bulb = np.maximum.accumulate(diameters)
    beyond = np.interp(positions[:, None] + np.linspace(0, 4 * radius, 20), positions, diameters).max(axis=1)
    near = (positions > _CHAMBER * radius) & (positions < 3 * _CHAMBER * radius)
    return (
        near
        & (diameters < _VALVE * beyond)
        & (bulb > _WIDE * diameters)
        & (bulb > 1.2 * beyond)
        & (beyond > 2.4 * radius)
    )


def _leaks(centerline: Centerline, radius: float) -> Iterator[Flaw]:
    """Branches that are too wide for one, and bulbs on a stalk."""
    trunk = centerline.trunk
    for i, vessel in enumerate(centerline.vessels[1:], 1):
        own = vessel.tube.at(np.linspace(vessel.origin, vessel.tube.length, 60))
        widest, foot = (
            int(own.radii.argmax()),
            centerline.starts()[i] if vessel.parent else centerline.ostium(i),
        )
        beside = max(
            radius, *np.median(trunk.radius_at(foot + np.outer([-1, 1], np.arange(1, 7)) * radius), axis=1)
        )
        stalked = (
            own.radii[widest] > _MAIN * beside and own.radii[: widest + 1].min() < _STALK * own.radii[widest]
        )
        if stalked or (vessel.calibre > _RIVAL * beside and not is_pouch(vessel, radius)):
            yield Flaw("leak", own.points[widest])


def _lost(wall: Wall, trunk: Tube, radius: float, pieces: list[Mesh]) -> Iterator[Flaw]:
    """Large pieces, and those as wide as the trunk that lie ahead of its ends."""
    for piece in map(solid_of, pieces):
        share, wide = piece.volume / wall.mesh.volume, 2 * piece.volume / piece.area > _STALK * radius
        for end in (trunk, trunk.reversed()):
            step = piece.vertices[lengths(piece.vertices - end.points[-1]).argmin()] - end.points[-1]
            ahead = step @ end.tangents[-1] > 0.7 * lengths(step) or lengths(step) < radius
            if share > _LOST or (share > _IN_LINE and wide and ahead and end.radii[-1] > _MAIN * radius):
                yield Flaw("lost piece", piece.centroid)


def flaws_of(wall: Wall, centerline: Centerline, pieces: list[Mesh]) -> list[Flaw]:
    """The worst place of each kind of flaw. `pieces` are the surface's others, beside the wall."""
    trunk = centerline.trunk
    even = trunk.at(np.linspace(0, trunk.length, 400))
    radius = float(np.quantile(even.radii, 0.4, weights=even.radii, method="inverted_cdf"))
    main = even.along[even.radii > _MAIN * radius][[0, -1]] * trunk.length / even.length
    positions = trunk.spaced(_STEP, *np.clip(main, *whole_stretch(wall, trunk)))
    sections = own_sections(wall, trunk, positions, true_branches(centerline, np.zeros(0)))
    diameters, widest = np.sqrt(4 / np.pi * sections.areas), calipers(sections)
    before, after = _around(positions, diameters, 8 * radius)
    oblong, least = widest > _OBLONG * diameters, np.minimum(before, after)
    wrinkles = _wrinkles(sections, widest)
    chambers = _chambers(positions, diameters, radius)
    chambers |= _chambers(trunk.length - positions[::-1], diameters[::-1], radius)[::-1]
    leaking = (oblong & (diameters > _WIDE * np.maximum(before, after))) | (
        sections.farthest > _FAR * np.maximum(before, after) / 2
    )
    scores: dict[Kind, Floats] = {
        "shaved": _shaves(wall, trunk, positions, sections) - _SHAVE,
        "ragged": wrinkles * ((wrinkles > _WRINKLED).mean() > _RAGGED),
        "leak": diameters * (leaking | chambers),
        "bite": np.where(oblong, _NARROW, _THREAD) - diameters / least,
    }
    found = [*_leaks(centerline, radius), *_lost(wall, trunk, radius, pieces)]
    found += [
        Flaw(kind, sections.origins[score.argmax()]) for kind, score in scores.items() if score.max() > 0
    ]
    flaws = {flaw.kind: flaw for flaw in found}
    return [flaw for kind, flaw in flaws.items() if not (kind == "bite" and "shaved" in flaws)]
