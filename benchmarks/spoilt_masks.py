"""What a network does to the mask of an aorta: blemishes that must pass, and faults that must not.

Each function changes a `Mask` in place. Lengths are in mm.
"""

import numpy as np
from scipy.ndimage import binary_erosion

from shapefilters.core.arrays import lengths, normalised
from shapefilters.core.transform import compose


def _place(mask, first=0.1, last=0.8):
    """A point of the trunk between two shares of its length; its axis and radius, and a way aside."""
    trunk = mask.aorta.centerline.trunk
    at = mask.rng.uniform(first, last) * min(trunk.length, 400)
    axis = trunk.tangent_at(at)
    return (
        trunk.point_at(at),
        axis,
        float(trunk.radius_at(at)),
        normalised(np.cross(axis, mask.rng.normal(size=3))),
    )


def _paint(mask, start, end, radius, value=True):
    """A capsule between two points. The image grows to hold it."""
    low, high = (
        np.array([np.minimum(start, end) - radius, np.maximum(start, end) + radius]) - mask.to_world[:3, 3]
    ) / mask.voxel
    before, after = (
        np.ceil(1 - low).clip(0).astype(int),
        np.ceil(high + 2 - mask.inside.shape).clip(0).astype(int),
    )
    mask.inside = np.pad(mask.inside, np.column_stack([before, after]))
    mask.to_world = compose(np.diag(mask.voxel), mask.to_world[:3, 3] - before * mask.voxel)
    index = np.mgrid[tuple(map(slice, (low + before).astype(int), (high + before).astype(int) + 2))].reshape(
        3, -1
    )
    offsets, step = index.T * mask.voxel + mask.to_world[:3, 3] - start, end - start
    along = np.clip(offsets @ step / max(step @ step, 1e-9), 0, 1)
    mask.inside[tuple(index[:, lengths(offsets - along[:, None] * step) < radius])] = value


def _slab(mask, point, axis, thickness, reach):
    index = np.argwhere(mask.inside)
    offsets = index * mask.voxel + mask.to_world[:3, 3] - point
    mask.inside[tuple(index[(np.abs(offsets @ axis) < thickness / 2) & (lengths(offsets) < reach)].T)] = False


def resampled(mask):
    """Back on the scan's finer grid, with the network's steps."""
    mask.inside = mask.inside.repeat(3, axis=0).repeat(3, axis=1).repeat(2, axis=2)
    mask.to_world = mask.to_world @ compose(np.diag([1 / 3, 1 / 3, 1 / 2]))


def islands(mask):
    """Specks near and far, a piece of another vessel, and holes in the lumen."""
    for distance in (4, 8, 15, 40):
        point, _, radius, aside = _place(mask)
        size = mask.rng.uniform(2, 6)
        _paint(mask, *[point + (radius + distance + size) * aside] * 2, size)
    point, axis, radius, aside = _place(mask, 0.6)
    _paint(mask, point + (radius + 16) * aside, point + (radius + 16) * aside + 25 * axis, 6)
    mask.inside &= ~(binary_erosion(mask.inside) & (mask.rng.random(mask.inside.shape) < 0.002))


def bumps(mask):
    """Plaques that were left out, and bits of tissue that were taken in."""
    for value in (True, False) * 4:
        point, axis, radius, aside = _place(mask, 0.05, 0.95)
        start = point + (radius + 0.5 * (not value)) * aside
        _paint(
            mask, start, start + mask.rng.uniform(0, 8) * axis, mask.rng.uniform(0.2, 0.35) * radius, value
        )


def thin_gap(mask):
    point, axis, radius, _ = _place(mask, 0.55)
    _slab(mask, point, normalised(axis + 0.2 * mask.rng.normal(size=3)), 4, 2.5 * radius)


def wide_gap(mask):
    point, axis, radius, _ = _place(mask, 0.1, 0.85)
    _slab(mask, point, axis, mask.rng.uniform(14, 30), 3 * radius)


def shaved(mask):
    """The field of view takes half a radius or more off the limbs' outer side."""
    trunk, index = mask.aorta.centerline.trunk, np.argwhere(mask.inside)
    at = mask.aorta.apex + mask.aorta.span * mask.rng.uniform(0, 1)
    outward = normalised(trunk.tangent_at(at - 15) - trunk.tangent_at(at + 15))
    limit = (trunk.points @ outward + trunk.radii * mask.rng.uniform(0.1, 0.5)).max()
    mask.inside[tuple(index[(index * mask.voxel + mask.to_world[:3, 3]) @ outward > limit].T)] = False


def bitten(mask):
    """Over half of the lumen is missing for some centimetres."""
    point, axis, radius, aside = _place(mask)
    start = point + 0.85 * radius * aside
    _paint(mask, start - 10 * axis, start + 10 * axis, 1.1 * radius, False)


def ventricle(mask):
    trunk = mask.aorta.centerline.trunk
    start, down = trunk.points[0], -trunk.tangent_at(10.0)
    _paint(mask, start, start + 25 * down, 11)
    _paint(mask, start + 35 * down, start + 60 * down + 5 * mask.rng.normal(size=3), mask.rng.uniform(20, 26))


def neighbour(mask):
    """A length of the pulmonary artery or of a vein, which crosses the aorta and touches it."""
    point, axis, radius, aside = _place(mask, 0.1, 0.7)
    way, size = normalised(axis + mask.rng.uniform(-2, 2) * np.cross(axis, aside)), mask.rng.uniform(9, 13)
    middle = point + (radius + size - 4) * aside
    _paint(mask, middle - 15 * way, middle + 45 * way, size)


def chamber(mask):
    """The left atrium, through a neck."""
    point, _, radius, aside = _place(mask)
    _paint(mask, point, point + (radius + 15) * aside, mask.rng.uniform(4, 9))
    _paint(mask, *[point + (radius + 24) * aside] * 2, 21)


BLEMISHES = (resampled, islands, bumps, thin_gap)
# With a word that the reason must hold.
FAULTS = {
    wide_gap: "gap",
    shaved: "shaved",
    bitten: "missing",
    ventricle: "leak",
    neighbour: "leak",
    chamber: "leak",
}
