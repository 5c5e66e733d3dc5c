"""Mending a vessel's solid: bridging gaps, filling slits and tunnels, and parting vessels that touch."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shapefilters.core.arrays import Mask, dots
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.sampling import sample_surface
from shapefilters.core.mesh.voxels import Box, Grid, closed, depths, grown, parts, widened, without_handles
from shapefilters.core.vessels.wall import Wall

# In mean radii of the vessel, which are about 11 mm in an adult's aorta.
WIDEST_GAP = 0.66
_VOXEL = 0.1
_SLIT_AREA = 0.5  # In their square: less wall that faces other wall is the crotch of a branch.
_DEEP = 0.55  # A slit that reaches this deep, and nearly to the axis, runs through a vessel.
_THREAD = 0.15  # A thinner link is no vessel.

_NEAR_AXIS = 0.6  # Of the greatest depth around. Between round vessels side by side, it is about a half.
_ENCLOSED = 0.25  # A tunnel's mouths have less than this share of its wall's area, and a groove has more.
_FACE_TO_FACE = 0.7  # Of the thinner piece's radius: the least that a link between two pieces has.
_ISLAND = 10.0  # In its cubed radii. A piece with less volume is a lump, and no length of a vessel.
_NECK = 0.8  # Of the greatest depth around. Where a ring is nowhere thinner, it is a bypass, and stays.
_MOST_VOXELS = 10_000_000
_PROBES = 2500  # The least slit gets about eight of them.
_OPPOSITE = -0.8
_BAND, _BLUR, _CLEFT = 1.5, 0.8, 0.3  # In voxels.


@dataclass(frozen=True, eq=False)
class Mended:
    grid: Grid
    heights: NDArray[np.float32]  # Negative inside.
    slits: int  # Filled, as are tunnels and deep pits.
    contacts: int  # Parted.


def has_slit(wall: Wall) -> bool:
    """Whether much of a wall faces other wall across a narrow space."""
    mesh, radius, tree = wall.mesh, wall.radius, wall.tree
    drawn, reach = sample_surface(mesh, _PROBES), WIDEST_GAP * radius
    points, normals = drawn.interpolate(mesh.vertices), mesh.face_normals[drawn.faces]
    facing = np.zeros(len(points), bool)
    for ahead in (0.2 * reach, 0.55 * reach):
        found = tree.nearest(points + ahead * normals, within=ahead)
        facing |= (found.index >= 0) & (dots(mesh.face_normals[found.index], normals) < _OPPOSITE)
    # Between two branches, little lies behind either side.
    facing[facing] = (
        tree.nearest(points[facing] - _DEEP * radius * normals[facing]).distance > _DEEP * radius / 2
    )
    return bool(facing.mean() * mesh.area > _SLIT_AREA * radius**2)


def _deepest(squares: NDArray, box: Box, part: Mask) -> tuple[float, float]:
    """The greatest depth in a part, and the greatest within one and a half times that of the place."""
    place = np.unravel_index((squares[box] * part).argmax(), part.shape)
    centre = tuple(slice(side.start + i, side.start + i + 1) for side, i in zip(box, place, strict=True))
    depth = float(np.sqrt(squares[centre].item()))
    return depth, float(np.sqrt(squares[widened(centre, 1.5 * depth)].max()))


def _fill(solid: Mask, box: Box, part: Mask, radius: float) -> None:
    """Add a part to the solid, and level the groove around it with a ball of this radius."""
    added = np.zeros_like(solid)
    added[box] = part
    box = widened(box, 2 * radius + 2)
    near = depths(~added[box], radius) <= (radius / 2) ** 2
    solid[box] |= added[box] | (closed(solid[box] | added[box], radius) & near)


def _filled(solid: Mask, radius: float) -> tuple[Mask, int]:
    """The solid with what a closing adds between pieces or inside a vessel, and how many slits it had."""
    from scipy import ndimage

    hull, result, slits = closed(solid, WIDEST_GAP * radius / 2), solid.copy(), 0
    squares, (pieces, count) = depths(hull), ndimage.label(solid)
    joined, calibres = np.arange(count + 1), np.zeros(count + 1)
    np.maximum.at(calibres, pieces[solid], np.sqrt(squares[solid]))
    is_island = np.bincount(pieces[solid], minlength=count + 1) < _ISLAND * calibres**3
    calibres[is_island] = np.maximum(calibres[is_island], radius)  # So that only a deep link joins it.
    for box, part in parts(hull & ~solid, 4):
        skin, (depth, around) = grown(part) & ~part, _deepest(squares, box, part)
        touched = np.unique(joined[pieces[box][skin & solid[box]]])
        # Pieces of one vessel meet face to face, and an island beside it in a thin neck.
        if len(touched) > 1 and depth > min(_DEEP * radius, _FACE_TO_FACE * np.sort(calibres[touched])[-2]):
            joined[np.isin(joined, touched)], calibres[touched[0]] = touched[0], calibres[touched].max()
        elif (skin & ~solid[box]).sum() < _ENCLOSED * (skin & solid[box]).sum() or depth > max(
            _DEEP * radius, _NEAR_AXIS * around
        ):
            slits += 1
        else:
            continue
        _fill(result, box, part, min(depth, radius))
    return result, slits


def _contacts(solid: Mask, radius: float) -> tuple[Mask, int]:
    """The membranes that part the solid where it touches itself, and their number."""
    squares, membranes, count = depths(solid), np.zeros_like(solid), 0
    ball = without_handles(squares)
    for box, part in parts(solid & ~ball, 1):
        if not (grown(part) & ball[box]).any():  # Another piece.
            continue
        depth, around = _deepest(squares, box, part)
        if depth < max(_NECK * around, _THREAD * radius):
            membranes[box] |= part
            count += 1
    return membranes, count


def _blur_around(heights: NDArray[np.float32], edits: Mask) -> None:
    """Round off the voxels' steps where the solid was changed."""
    from scipy.ndimage import gaussian_filter

    for tight, edit in parts(edits, 1):
        box = widened(tight, 2)
        part = np.zeros(heights[box].shape, bool)
        inner = tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(tight, box, strict=True))
        part[inner] = edit
        part = grown(grown(part))
        share = np.minimum(2 * gaussian_filter(part.astype(np.float32), _BLUR), 1) * part
        heights[box] += share * (gaussian_filter(heights[box], _BLUR) - heights[box])


def mend(mesh: Mesh, radius: float, *, fill: bool = True) -> Mended | None:
    """Mend the union of a closed mesh's pieces, which face outward. `radius` is the vessel's mean.

    Without `fill`, it is only parted where it touches itself. Elsewhere the wall stays where it is.
    None if it is one piece without a handle or a slit.
    """
    grid = Grid.around(mesh, _VOXEL * radius, WIDEST_GAP * radius / 2, _MOST_VOXELS)
    before, radius = grid.inside(mesh), radius / grid.size
    solid, slits = _filled(before, radius) if fill else (before, 0)
    if not (slits or mesh.handles or mesh.components.any()):
        return None
    membranes, contacts = _contacts(solid, radius)
    heights = grid.heights(mesh, before, _BAND)
    for box, part in parts(solid & ~before, 1):
        heights[box][part] = -0.5
        heights[box][grown(part) & ~grown(~solid[box])] = -_BAND
    heights[membranes] = _BAND
    _blur_around(heights, membranes | (solid != before))
    for tight, _ in parts(membranes, 1):  # The blur must not close the cleft again.
        box = widened(tight, 2)
        cleft = membranes[box] | (grown(grown(grown(membranes[box]))) & ~solid[box])
        heights[box][cleft] = np.maximum(heights[box][cleft], _CLEFT)
    return Mended(grid, heights, slits, contacts)
