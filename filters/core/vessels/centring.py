"""From the rough course of a vessel to its centerline.

A centerline is the smooth curve through the centroids of its own cross-sections. That is a fixed
point of the steps here, so it depends on the surface alone, and not on where they started.
"""

import numpy as np
from scipy.linalg import solveh_banded

from shapefilters.core.arrays import Floats, Points, dots, lengths
from shapefilters.core.vessels.centerline import Vessel
from shapefilters.core.vessels.ends import flat_end
from shapefilters.core.vessels.sections import Sections
from shapefilters.core.vessels.tube import Tube, first_rise, joined, outside
from shapefilters.core.vessels.wall import Wall

_MOST_ROUNDS = 12
_TAIL = 4  # Points on the straight line from the last section to the wall.
_STEP = 0.3  # Between sections, in local radii, as are all lengths here.
_SETTLED = 0.01  # No point of a finished centerline moves further in a round.
_SMOOTHING = 0.5  # Bends shorter than this are the wall's roughness.
_AXIS_REACH = 0.5  # Over less than this, the wall's normals tell the direction better than centroids do.
_ROUND, _FORKED = 1.35, 1.85  # The spreads between which a section stops being that of one vessel.
_LEAST_WEIGHT = 0.1  # Of a section in a fork, which keeps a long, flat stretch from being bridged.
_SHALLOW = 0.5  # A section whose centroid lies deeper in an earlier vessel is that vessel's.
_LEAST_MARGIN = 0.3  # Sections keep one radius from a vessel's end, whose lid may slant; in a stub, this.


def roundness(sections: Sections) -> Floats:
    """1 for a section of one vessel, falling to 0 for one that runs into another."""
    return np.clip((_FORKED - sections.spreads) / (_FORKED - _ROUND), 0, 1)


def _spline(points: Points, weights: Floats, steps: Points, step_weights: Floats) -> Points:
    """Minimise Σ w‖xᵢ − pᵢ‖² + Σ v‖xᵢ₊₁ − xᵢ − sᵢ‖² + λ Σ ‖xᵢ₋₁ − 2xᵢ + xᵢ₊₁‖²."""
    bending = np.full(len(points) - 2, (_SMOOTHING / _STEP) ** 4)
    bands = np.zeros((3, len(points)))
    bands[0] = weights + np.convolve(step_weights, [1, 1]) + np.convolve(bending, [1, 4, 1])
    bands[1, :-1] = -step_weights - np.convolve(bending, [2, 2])
    bands[2, :-2] = bending
    pulls = weights[:, None] * (points - points[0])
    pulls[1:] += step_weights[:, None] * steps
    pulls[:-1] -= step_weights[:, None] * steps
    return points[0] + solveh_banded(bands, pulls, lower=True)


def smoothed(course: Tube) -> Tube:
    """A rough course, evenly sampled and without its jitter."""
    even = course.at(course.spaced(_STEP))
    count = len(even.points)
    return Tube(
        _spline(even.points, np.full(count, 0.2), np.zeros((count - 1, 3)), np.zeros(count - 1)), even.radii
    )


def _centred(wall: Wall, sections: Sections, weights: Floats) -> Tube:
    """The curve through the sections' centroids, and along the wall. Sections without weight are bridged."""
    axes = wall.axes(sections)
    trust = weights * dots(axes, sections.normals) ** 4
    steps = (axes[1:] + axes[:-1]) / 2 * lengths(np.diff(sections.origins, axis=0))[:, None]
    step_weights = (_AXIS_REACH / _STEP) ** 2 * (trust[1:] + trust[:-1]) / 2
    return Tube(_spline(sections.lumens[0], weights + 1e-3, steps, step_weights), sections.radii)


def _to_the_end(wall: Wall, tube: Tube) -> Tube:
    """The tube, continued straight to the wall."""
    reach = wall.reach(tube.points[-1], tube.tangents[-1])
    ahead = np.linspace(0, max(reach, 1e-3 * tube.radii[-1]), _TAIL + 1)[1:, None]
    return joined(
        tube, Tube(tube.points[-1] + ahead * tube.tangents[-1], np.full(len(ahead), tube.radii[-1]))
    )


def _parabola(tube: Tube, goal: Floats, lead: float) -> Tube:
    """The tube, continued to a point by a parabola whose control point lies `lead` straight ahead."""
    start, t = tube.points[-1], np.linspace(0, 1, 11)[1:, None]
    points = (1 - t) ** 2 * start + 2 * t * (1 - t) * (start + lead * tube.tangents[-1]) + t**2 * goal
    return joined(tube, Tube(points, np.full(len(t), tube.radii[-1])))


def _to_the_cap(wall: Wall, tube: Tube) -> Tube:
    """The tube, continued to the middle of a flat end, or else straight to the wall."""
    if (centre := flat_end(wall, tube)) is None:
        return _to_the_end(wall, tube)
    return _parabola(tube, centre, float(lengths(centre - tube.points[-1])) / 2)


def from_the_parent(tube: Tube, parent: Tube) -> Tube:
    """The tube, led back to its parent's axis."""
    start = tube.points[:1]
    distance = lengths(start - parent.point_at(parent.project(start)[0]))[0]
    foot = parent.project(start - distance * tube.tangents[0])[0][0]
    return _parabola(tube.reversed(), parent.point_at(foot), distance / 2).reversed()


def _with_inscribed_radii(wall: Wall, tube: Tube, ends: Floats) -> Tube:
    """The tube with the radii of its inscribed balls, except near `ends`, where a lid would limit them."""
    at_lid = np.abs(tube.along[:, None] - ends).min(axis=1) < 0.99 * tube.radii
    inscribed = np.maximum(wall.tree.nearest(tube.points).distance, tube.radii / 4)
    return Tube(tube.points, np.where(at_lid, tube.radii, inscribed))


def _settled(before: Tube, after: Tube) -> bool:
    moves = lengths(before.point_at(after.along * before.length / after.length) - after.points)
    return bool((moves < _SETTLED * after.radii).all())


def _end_radius(tube: Tube) -> float:
    """The widest section near a tube's end, since a slanting lid makes the last ones look narrow."""
    return float(tube.radii[-_TAIL - 3 :].max())


def centre_trunk(wall: Wall, course: Tube, most_rounds: int = _MOST_ROUNDS) -> Vessel:
    """The vessel along a course, from wall to wall."""
    body = smoothed(course)
    for _ in range(most_rounds):
        tube = _to_the_end(wall, _to_the_end(wall, body.reversed()).reversed())
        first, last = np.minimum([_end_radius(tube.reversed()), _end_radius(tube)], tube.length / 3)
        positions = tube.spaced(_STEP, first, tube.length - last)
        sections = wall.across(tube, positions)
        before, body = body, _centred(wall, sections, np.maximum(roundness(sections), _LEAST_WEIGHT))
        if _settled(before, body):
            break
    tube = _to_the_cap(wall, _to_the_cap(wall, body.reversed()).reversed())
    return Vessel(_with_inscribed_radii(wall, tube, np.array([0, tube.length])))


def leaving(tube: Tube, parent: Tube) -> float:
    """The position at which a tube leaves its parent's lumen; infinite if it never does."""
    return first_rise(tube.along, parent.project(tube.points)[1])


def _own_sections(wall: Wall, tube: Tube, positions: Floats, others: list[Tube]) -> tuple[Sections, Floats]:
    """A branch's sections, and how far each is its own: round, and not around an earlier vessel."""
    sections = wall.across(tube, positions)
    depths = -outside(others, sections.lumens[0]) / sections.radii
    return sections, roundness(sections) * np.clip(1 - depths / _SHALLOW, 0, 1)


def centre_branch(wall: Wall, course: Tube, parent: int, others: list[Tube]) -> Vessel | None:
    """The branch along a course from one of the other vessels; None if it has no section of its own."""
    tube = _to_the_end(wall, smoothed(course))
    free = origin = leaving(tube, others[parent])
    for _ in range(_MOST_ROUNDS):
        radius = tube.radii[-1]
        last = tube.length - np.clip((tube.length - free) / 2, _LEAST_MARGIN * radius, radius)
        if not origin < last:
            return None
        positions = tube.spaced(_STEP, origin, last)
        sections, weights = _own_sections(wall, tube, positions, others)
        # A vessel that runs into an earlier one, as a bypass does, ends at its own last section.
        free, last = first_rise(positions, weights - 0.5), -first_rise(-positions[::-1], weights[::-1] - 0.5)
        if not free < last - radius / 100:
            return None
        inside = (positions > free) & (positions < last)
        body = _centred(wall, sections, np.where(inside, np.maximum(weights, _LEAST_WEIGHT), weights))
        body = body.between(*np.interp([free, last], positions, body.along))
        before, tube = tube, from_the_parent(_to_the_end(wall, body), others[parent])
        free, origin = float(tube.project(body.points[:1])[0][0]), leaving(tube, others[parent])
        if _settled(before, tube):
            break
    tube = from_the_parent(_to_the_cap(wall, body), others[parent])
    return Vessel(_with_inscribed_radii(wall, tube, np.array([tube.length])), parent, min(origin, free), free)
