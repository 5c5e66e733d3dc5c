"""The balls that fill a vessel: one against each patch of its wall. Their centres trace the medial axis."""

from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Mask, Points, dots, lengths, normalised, sum_by
from shapefilters.core.compute import kernel
from shapefilters.core.mesh.slivers import densified
from shapefilters.core.mesh.topology import linked_groups
from shapefilters.core.vessels.wall import Wall

_COARSEST = 0.45  # The width of the first patches, in mean radii of the wall.
_MOST_PATCHES = 10_000  # Of the first width. A thin shell, which is no vessel, would need millions.
_LEVELS = 4  # Each halves the patches, down to vessels a twentieth as wide as the mean.
_RESOLVED = 1.5  # A ball's radius is trusted from this many patch widths on.
_NOISE = 0.35  # The sine of the angle under which a point counts as roughness of the same wall.
_SAME = 0.5  # Balls whose centres lie within this share of a radius touch the same stretch of vessel...
_RING = 2.5  # ...whose wall then measures 2π squared radii, and at least this many.
_ONE_SIDED = 0.4  # The length of the mean normal is 0 around a tube, and 0.7 in a square corner.


@dataclass(frozen=True, eq=False)
class Balls:
    centres: Points
    radii: Floats
    areas: Floats  # Of their patches.
    links: Indices  # (e, 2) the balls that nearly coincide, or whose patches touch
    tubular: Mask  # Whether a ball fills a vessel, rather than a corner or a bump.


@kernel
def _largest_balls(points: Points, normals: Points, noise: float, radii: Floats, contacts: Indices) -> None:
    """The largest empty ball behind each point, and the point that it touches. Points are sorted by x."""
    for i in range(len(points)):
        curvature, nx, ny, nz = 0.0, 2 * normals[i, 0], 2 * normals[i, 1], 2 * normals[i, 2]
        for offset in range(1, len(points)):
            in_reach = False
            for j in (i - offset, i + offset):
                if not 0 <= j < len(points):
                    continue
                x, y, z = (
                    points[i, 0] - points[j, 0],
                    points[i, 1] - points[j, 1],
                    points[i, 2] - points[j, 2],
                )
                in_reach |= abs(x * curvature - nx / 2) <= 1
                depth, squared = x * nx + y * ny + z * nz, x * x + y * y + z * z
                if depth > curvature * squared and depth * depth > 4 * noise * noise * squared:
                    curvature, contacts[i] = depth / squared, j
            if not in_reach:
                break
        radii[i] = 1 / curvature


@kernel
def _gather(
    centres: Points, reaches: Floats, values: Floats, ranges: Indices, sums: Floats, largest: Indices
) -> None:
    """Among a range of candidates, add up the values within reach of each centre, and find the largest."""
    for i in range(len(centres)):
        for j in range(ranges[i, 0], ranges[i, 1]):
            x, y, z = (
                centres[i, 0] - centres[j, 0],
                centres[i, 1] - centres[j, 1],
                centres[i, 2] - centres[j, 2],
            )
            if x * x + y * y + z * z < reaches[i] * reaches[i]:
                for k in range(values.shape[1]):
                    sums[i, k] += values[j, k]
                if reaches[j] > reaches[largest[i]]:
                    largest[i] = j


def _coinciding(centres: Points, radii: Floats, values: Floats) -> tuple[Floats, Indices]:
    """Over the balls that nearly coincide with each ball: the sum of their values, and the largest one."""
    order, sums, largest = np.argsort(centres[:, 0]), np.zeros(values.shape), np.arange(len(radii))
    centres, reaches = centres[order], _SAME * radii[order]
    ranges = np.searchsorted(centres[:, 0], centres[:, :1] + reaches[:, None] * [-1, 1])
    _gather(centres, reaches, values[order], ranges, sums, largest)
    back = np.argsort(order)
    return sums[back], order[largest][back]


def _inscribe(points: Points, normals: Points, least: float) -> Floats:
    """The radius of the ball behind each point; `least` if it would meet the wall from outside, or never."""
    order, radii, contacts = np.argsort(points[:, 0]), np.empty(len(points)), np.arange(len(points))
    points, normals = points[order], normals[order]
    _largest_balls(points, normals, _NOISE, radii, contacts)
    radii[np.isinf(radii)] = least
    radii[dots(points[contacts] - points + radii[:, None] * normals, normals[contacts]) <= 0] = least
    return radii[np.argsort(order)]


def _divide(pairs: Indices, boxes: Indices) -> Indices:
    """Number the connected patches that the faces form within their boxes."""
    first, second = pairs[:, boxes[pairs[0]] == boxes[pairs[1]]]
    return linked_groups(first, second, len(boxes))


def _distinct(pairs: Indices, count: int) -> Indices:
    """(e, 2) each of (2, n) pairs of different numbers below `count`, once."""
    low, high = np.minimum(*pairs), np.maximum(*pairs)
    return np.column_stack(np.divmod(np.unique((low * count + high)[low != high]), count))


def fill_with_balls(wall: Wall) -> Balls:
    """Inscribe a ball at each patch. Patches are finer in thinner vessels, and average out roughness.

    They are cut by a grid along the wall's principal axes, so that they do not depend on its pose.
    """
    width = max(_COARSEST * wall.radius, np.sqrt(wall.mesh.area / _MOST_PATCHES))
    mesh = densified(wall.mesh, width)
    half_edges = np.flatnonzero(mesh.twins > np.arange(len(mesh.twins)))
    pairs = np.stack([half_edges // 3, mesh.twins[half_edges] // 3])
    offsets, areas = (
        mesh.face_centres - mesh.centroid,
        mesh.face_areas[:, None] + np.finfo(float).eps * width**2,
    )
    axes = np.linalg.eigh(offsets.T @ (areas * offsets))[1][:, ::-1]
    grid = np.floor(offsets @ axes * 2 ** (_LEVELS - 1) / width).astype(np.int64)
    moments = np.hstack([areas, areas * offsets @ axes, areas * mesh.face_normals @ axes])

    least, coarse = width / 2**_LEVELS, np.ones(len(grid), bool)
    boxes = np.zeros(len(grid), np.int64)
    for level in range(_LEVELS):
        boxes[coarse] = (grid[coarse] >> (_LEVELS - 1 - level)) @ [2**2, 2**22, 2**42] + level
        patches = _divide(pairs, boxes)
        sums = sum_by(patches, moments, patches.max() + 1)
        points, normals = sums[:, 1:4] / sums[:, :1], normalised(sums[:, 4:])
        radii = _inscribe(points, normals, least)
        coarse &= (radii < _RESOLVED * width / 2**level)[patches]
    centres = points - radii[:, None] * normals
    ring, largest = _coinciding(centres, radii, sums)
    tubular = (ring[:, 0] > _RING * radii**2) & (lengths(ring[:, 4:]) < _ONE_SIDED * ring[:, 0])
    links = _distinct(np.hstack([patches[pairs], [largest, np.arange(len(radii))]]), len(radii))
    return Balls(
        centres @ axes.T + mesh.centroid, radii, sums[:, 0], links, tubular & (radii > 2 * least * _RESOLVED)
    )
