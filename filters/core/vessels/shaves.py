"""Where the edge of an image has shaved a flat face off the side of a vessel."""

import numpy as np

from shapefilters.core.arrays import Floats, Mask, Points, dots, lengths, normalised
from shapefilters.core.vessels.profile import plane_axes
from shapefilters.core.vessels.sections import Sections
from shapefilters.core.vessels.tube import Tube
from shapefilters.core.vessels.wall import Wall

# Lengths are in radii of the section.
_CORNERS = 48  # Around each section.
_FLAT, _THICKNESS = np.cos(np.radians(10)), 0.06  # A slanting face keeps this much of its voxels' steps.
_WIDTH, _LENGTH = 1.35, 0.9  # The least of a face. A round section is flat over 0.35, and an oval one 1.2.
_BEYOND = 0.06  # The slope by which a face's plane is uncertain.
_SLANT = 3.5  # A flat end that reaches further along the vessel is a shave too.


def _outlines(wall: Wall, sections: Sections) -> tuple[Points, Points]:
    """(k, n, 3) evenly spaced places around each section, from its origin, and the wall's normal at each."""
    ends = np.cumsum(sections.spans)
    lasts = ends[sections.starts[1:] - 1]
    wanted = lasts[:, None] - np.diff(lasts, prepend=0)[:, None] * (np.arange(_CORNERS) + 0.5) / _CORNERS
    spans = np.searchsorted(ends, wanted)
    shares = ((ends[spans] - wanted) / np.maximum(sections.spans[spans], np.finfo(float).tiny))[..., None]
    spokes = shares * sections.spokes[spans] + (1 - shares) * sections.spokes[sections.following[spans]]
    return spokes, wall.mesh.face_normals[sections.faces[spans]]


def _flattest(spokes: Points, normals: Points, radii: Floats) -> Mask:
    """(k, n) the most places of each outline that lie in one plane of the wall."""
    heights = normals @ spokes.transpose(0, 2, 1) - np.einsum("knc,knc->kn", normals, spokes)[..., None]
    coplanar = (normals @ normals.transpose(0, 2, 1) > _FLAT) & (
        np.abs(heights) < _THICKNESS * radii[:, None, None]
    )
    return coplanar[np.arange(len(radii)), coplanar.sum(axis=2).argmax(axis=1)]


def _circles(sections: Sections, spokes: Points, used: Mask) -> tuple[Points, Floats]:
    """The centre, from the origin, and the radius of the circle through some places of each outline."""
    first, second = plane_axes(sections.normals)
    x, y = (np.einsum("knc,kc->kn", spokes, axis) for axis in (first, second))
    terms = np.stack([2 * x, 2 * y, np.ones_like(x)], axis=2) * used[..., None]
    a, b, c = (np.linalg.pinv(terms) @ (x**2 + y**2)[..., None])[..., 0].T
    return a[:, None] * first + b[:, None] * second, np.sqrt(np.abs(c + a**2 + b**2))


def shaved_depths(wall: Wall, trunk: Tube, positions: Floats, sections: Sections) -> Floats:
    """How much a flat face takes off the circle through the rest of each section, in its radii.

    Only a face beyond which there is no wall at all counts, and not one that merely ends the trunk.
    """
    (spokes, normals), radii = _outlines(wall, sections), np.sqrt(sections.areas / np.pi)
    flat = _flattest(spokes, normals, radii)
    shares = flat / np.maximum(flat.sum(axis=1, keepdims=True), 1)
    spoke, normal = np.einsum("kn,knc->kc", shares, spokes), np.einsum("kn,knc->kc", shares, normals)
    centres, circles = _circles(sections, spokes, ~flat)
    tilts = lengths(np.cross(normal, sections.normals))
    depths = 1 - dots(spoke - centres, normal) / np.maximum(tilts * circles, radii / 10)

    places = sections.origins + spoke
    faced = flat.mean(axis=1) * np.bincount(sections.owners, sections.spans) > _WIDTH * radii
    for end, position in ((trunk.points[0], 0), (trunk.points[-1], trunk.length)):
        on_plane = np.abs(dots(end - places, normal)) < circles / 2
        faced &= ~(on_plane & (np.abs(positions - position) < _SLANT * circles))
    found, steps = np.zeros(len(radii)), np.gradient(positions)
    for k in np.flatnonzero(faced):
        level = np.abs((places - places[k]) @ normal[k]) < 2 * _THICKNESS * radii
        same = faced & level & (normal @ normal[k] > _FLAT)
        if steps @ same > _LENGTH * radii[k]:
            offsets, outward = wall.mesh.vertices - places[k], normalised(normal[same].sum(axis=0))
            found[k] = depths[k] * (offsets @ outward < _BEYOND * (lengths(offsets) + 3 * radii[k])).all()
    return found
