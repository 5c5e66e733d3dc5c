"""A surface as evenly spaced patches, whatever its mesh."""

import numpy as np

from shapefilters.core.arrays import Floats, Indices, dots, lengths, sum_by
from shapefilters.core.icp.surface import Oriented
from shapefilters.core.search import Tree

_OPPOSED = -0.7  # A cosine.


def turned_like(normals: Floats, models: Floats) -> Floats:
    """(..., 3) normals turned to their models' side, so that the two faces of a thin wall do not cancel."""
    opposed = dots(normals, models) < _OPPOSED * lengths(normals) * lengths(models)
    return np.where(opposed[..., None], -normals, normals)


def gather_patches(samples: Oriented, count: int) -> tuple[Oriented, Indices]:
    """At most `count` patches from n samples in space order, and the (n,) patch of each sample.

    A patch has the mean position and the mean normal of its samples, and keeps their order in space.
    """
    seeds = samples.spread(count)
    nearest = Tree(seeds.points).nearest(samples.points).index
    normals = turned_like(samples.normals, seeds.normals[nearest])
    sizes = np.bincount(nearest, minlength=len(seeds.points))
    sums = sum_by(nearest, np.hstack([samples.points, normals]), len(sizes))
    means = sums[sizes > 0] / sizes[sizes > 0, None]
    return Oriented(means[:, :3].copy(), means[:, 3:].copy()), (np.cumsum(sizes > 0) - 1)[nearest]
