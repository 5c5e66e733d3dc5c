"""Where a vessel stops being a tube: at an open rim, a flat cap or a rounded end."""

import numpy as np

from shapefilters.core.arrays import Floats, dots, lengths, normalised
from shapefilters.core.vessels.centerline import Centerline
from shapefilters.core.vessels.tube import Tube, first_rise
from shapefilters.core.vessels.wall import Wall

_FACING = 0.7  # Wall that faces along the vessel by more than this cosine belongs to its end.
_TOUCHING = 0.06  # The share of a section that may lie on such wall, beyond what roughness gives anywhere.
_CLEARANCE = 0.08  # In radii, as are the lengths below.
_END_ZONE = 2.5  # A lid that slants by 65° reaches this far back.
_OPEN = 0.5  # A narrower rim is a hole in the wall, and a narrower flat patch is no cap.
_CAP_REACH = 2.2  # A cap lies this near to the centre of a vessel's last ball...
_AHEAD = 0.35  # ...and faces along the vessel by more than this cosine.
_FLAT = np.cos(np.radians(10))
_SHARP = 2.0  # A wall that flares less than this right under its cap meets it at an edge.
_BULGE = 0.08  # A fork begins where the sections' spread has grown by this much.
_FLARE = 0.6  # A closed end is opened where its wall is within 30° of the axis: tan 30° is 0.58.


def _least_cap(wall: Wall, radius: float) -> float:
    """The least area of an end. That of an aneurysm is no larger than the rest of the vessel suggests."""
    return np.pi * (_OPEN * min(radius, wall.radius)) ** 2


def flat_end(wall: Wall, tube: Tube) -> Floats | None:
    """The centre of the lid or flat cap that lies just ahead of a tube, if there is one."""
    mesh, radius, direction = wall.mesh, tube.radii[-1], tube.tangents[-1]
    offsets = mesh.face_centres - tube.points[-1]
    near = np.flatnonzero(dots(offsets, offsets) < (_CAP_REACH * radius) ** 2)
    near = near[
        (mesh.face_normals[near] @ direction > _AHEAD) & (dots(offsets[near], mesh.face_normals[near]) > 0)
    ]
    if not len(near):
        return None
    offsets, normals, areas = offsets[near], mesh.face_normals[near], mesh.face_areas[near]
    order = np.argsort(offsets @ direction)
    trials = order[np.searchsorted(np.cumsum(areas[order]), np.linspace(0.01, 0.99, 60) * areas.sum())]
    heights = offsets @ normals[trials].T - dots(offsets[trials], normals[trials])
    coplanar = (normals @ normals[trials].T > _FLAT) & (np.abs(heights) < _CLEARANCE * radius)
    lids = np.where(wall.on_lid[near], mesh.faces[near].max(axis=1), -1)
    coplanar = np.where(lids[trials] >= 0, lids[:, None] == lids[trials], coplanar)
    best = (areas @ coplanar).argmax()
    if areas @ coplanar[:, best] < _least_cap(wall, radius):
        return None
    lid = lids[trials[best]]
    step = (
        mesh.vertices[lid] - tube.points[-1]
        if lid >= 0
        else np.average(offsets, 0, areas * coplanar[:, best])
    )
    return tube.points[-1] + step if normalised(step) @ direction > _FACING else None


def last_whole_section(wall: Wall, tube: Tube, earliest: float) -> float:
    """The last position at which a section misses the tube's end."""
    radius = tube.radii[-1]
    first = min(max(earliest, tube.length - _END_ZONE * radius), tube.length - 2 * _CLEARANCE * radius)
    positions = np.linspace(first, tube.length - radius / 100, 50)
    sections = wall.across(tube, positions)
    facing = dots(wall.mesh.face_normals[sections.faces], sections.normals[sections.owners]) > _FACING
    shares = sections.mean((facing | wall.on_lid[sections.faces]).astype(float))
    # A fillet faces forward too, so the search starts where the wall is most like a tube.
    start = int(np.argmax(shares <= shares.min() + _TOUCHING / 2))
    touching = first_rise(positions[start:], shares[start:] - shares.min() - _TOUCHING)
    return float(min(touching, tube.length) - _CLEARANCE * radius)


def last_cut(wall: Wall, centerline: Centerline, vessel: int, start: float, forks: list[int]) -> float:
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


def open_lid(wall: Wall, tube: Tube) -> int | None:
    """The centre of the lid on the tube's start, if that end was open."""
    near = lengths(wall.mesh.vertices[wall.lids] - tube.points[0]) < tube.radii[0]
    areas = 3 * wall.mesh.vertex_areas[wall.lids] * near
    return int(wall.lids[areas.argmax()]) if (areas > _least_cap(wall, tube.radii[0])).any() else None


def under_the_cap(wall: Wall, tube: Tube) -> tuple[Floats, Floats]:
    """The point and outward normal of the plane that takes only the cap off the tube's closed start."""
    mesh, end, radius, normal = wall.mesh, tube.points[0], tube.radii[0], -tube.tangents[0]
    nearness = mesh.face_areas * np.exp(-((lengths(mesh.face_centres - end) / (0.6 * radius)) ** 2))
    normal = normalised(normal * nearness.sum() / 10 + nearness @ mesh.face_normals)
    for _ in range(4):
        normal = normalised(
            nearness * np.maximum(mesh.face_normals @ normal - _FACING, 1e-12) @ mesh.face_normals
        )
    depths = np.linspace(0.004, 1, 50) * radius
    sections = wall.sections(end - depths[:, None] * normal, np.tile(normal, (len(depths), 1)))
    flares = np.diff(np.sqrt(sections.areas / np.pi)) / np.diff(depths)
    steepest = np.lib.stride_tricks.sliding_window_view(flares, 4).max(axis=1)
    flare = _FLARE if steepest[0] > _SHARP else _SHARP
    depth = min(first_rise(depths[: len(steepest)], flare - steepest), depths[steepest.argmin()])
    return end - depth * normal, normal
