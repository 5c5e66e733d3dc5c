"""Removing what a wall has besides its main vessels: side branches, spurs and holes."""

from collections.abc import Iterator, Mapping

import numpy as np

from shapefilters.core.arrays import Indices, Mask, Points, dots, lengths
from shapefilters.core.vessels.arch import is_pouch, typical_radius
from shapefilters.core.vessels.centerline import Centerline, Vessel
from shapefilters.core.vessels.ends import open_lid
from shapefilters.core.vessels.fairing import smooth_over
from shapefilters.core.vessels.tube import first_rise, outside
from shapefilters.core.vessels.wall import Wall

_SINGLE = 1.5  # The spread of a section that is surely around one vessel alone.
_FILLET = 1.0  # How far from a branch its opening shapes the wall, in its radii.
_SPUR = 0.2  # In radii of the trunk. What is thinner is a trace of the segmentation, not a vessel.
_OPPOSITE = -0.3  # The cosine between the normals on the two sides of a spur.


def parted(wall: Wall, vessel: Vessel, wanted: float, latest: float) -> float:
    """The first position from `wanted` on at which a branch has parted from its neighbours."""
    first = max(wanted, vessel.free)
    positions = np.linspace(first, np.clip(latest, first, first + 3 * vessel.calibre), 30)
    spreads = wall.across(vessel.tube, positions).spreads
    return first_rise(positions, max(_SINGLE, spreads.min()) - spreads)


def _before(centerline: Centerline, cuts: Mapping[int, float], points: Points, margin: float) -> Mask:
    """Whether each point of the wall lies on the near side of the cuts, or within a margin of them."""
    owners, coordinates = centerline.project(points)
    limits = centerline.starts()
    for i, vessel in enumerate(centerline.vessels):
        if i in cuts:
            limits[i] += cuts[i]
        else:
            limits[i] = min(limits[i], limits[vessel.parent]) + vessel.free + 3 * vessel.calibre
    return coordinates < limits[owners] + margin


def _spurs(wall: Wall, centerline: Centerline, cuts: Mapping[int, float], thickness: float) -> Mask:
    """Whether each vertex lies on something thin that is not a narrowing of a kept vessel."""
    mesh, trunk = wall.mesh, centerline.trunk
    behind = wall.tree.nearest(mesh.vertices - thickness / 2 * mesh.vertex_normals, within=thickness)
    thin = np.flatnonzero(dots(mesh.face_normals[behind.index], mesh.vertex_normals) < _OPPOSITE)
    points = mesh.vertices[thin]
    found = _before(centerline, cuts, points, thickness)
    for tube in (centerline.vessels[i].tube for i in cuts):
        positions, gaps = tube.project(points)
        found &= (gaps > thickness) | (tube.radius_at(positions) > thickness)
        found &= lengths(points - tube.points[-1]) > 2 * tube.radii[-1]  # A slanting lid has a sharp lip.
    found &= lengths(points - trunk.points[0]) > 2 * trunk.radii[0]
    return np.isin(np.arange(len(mesh.vertices)), thin[found])


def _stumps(
    wall: Wall, centerline: Centerline, cuts: Mapping[int, float]
) -> Iterator[tuple[Vessel, float, float]]:
    """Each side branch, with where to cut it and the length that this leaves. A bypass is cut twice."""
    radius = typical_radius(centerline.trunk)
    kept = [centerline.vessels[i].tube.between(0, cuts[i]) for i in cuts]
    for i, vessel in enumerate(centerline.vessels):
        if i in cuts or is_pouch(vessel, radius) or (vessel.parent in cuts and centerline.is_fork(i)):
            continue
        tube, calibre = vessel.tube, vessel.calibre
        if vessel.parent in cuts and centerline.ostium(i) < cuts[vessel.parent] + 3 * calibre:
            at = parted(wall, vessel, vessel.free, (vessel.free + tube.length) / 2)
            yield vessel, at, at - vessel.origin
        later = np.linspace(min(vessel.free + calibre, tube.length), tube.length, 100)
        at = first_rise(later, -outside(kept, tube.point_at(later))) - 2 * calibre
        if vessel.free < at < np.inf:
            yield vessel, at, 2 * calibre


def pruned(wall: Wall, centerline: Centerline, cuts: Mapping[int, float]) -> Wall:
    """The wall with nothing but the given vessels, each as far as the position of its cut.

    Where something was removed, and where a hole was, the wall is faired. An open inlet keeps its lid.
    """
    thickness = _SPUR * typical_radius(centerline.trunk)
    spurs = _spurs(wall, centerline, cuts, thickness)
    dropped = np.asarray(spurs[wall.mesh.faces].any(axis=1))
    scars = [(point, thickness) for point in wall.mesh.vertices[spurs]]
    for vessel, at, stump in _stumps(wall, centerline, cuts):
        dropped[wall.across(vessel.tube, np.array([at])).faces] = True
        scars.append((vessel.tube.point_at(at), stump + _FILLET * vessel.calibre))
    if scars:
        wall = Wall.of(wall.mesh.submesh(~dropped & ~wall.on_lid)[0])

    mesh, inlet, reaches = wall.mesh, open_lid(wall, centerline.trunk), np.zeros(len(wall.lids))
    for point, reach in scars:
        reaches = np.maximum(reaches, reach * (lengths(mesh.vertices[wall.lids] - point) < reach))
    faired = ((reaches > 0) & (wall.lids != inlet)) | np.isin(wall.lids, holes(wall, centerline, cuts))
    if not faired.any():
        return wall
    pinned = mesh.faces[(mesh.faces == inlet).any(axis=1)].ravel()
    axis = centerline.trunk if len(cuts) == 1 else None
    return Wall(smooth_over(mesh, wall.lids[faired], reaches[faired], pinned, axis), wall.lids[~faired])


def holes(wall: Wall, centerline: Centerline, cuts: Mapping[int, float]) -> Indices:
    """The lids that the cuts leave on the wall, other than the inlet's."""
    lids = wall.lids[wall.lids != open_lid(wall, centerline.trunk)]
    return lids[_before(centerline, cuts, wall.mesh.vertices[lids], 0.0)]
