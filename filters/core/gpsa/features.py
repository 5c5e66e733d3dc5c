"""What tells the places of a surface apart, and the pull that slides each place to its like.

Distance alone lets a surface slide along another at no cost. So a patch is also drawn along the target,
to where that bends and faces as the patch does at rest: a cusp to a cusp, and a crest to a crest. This is
the step of Thirion's demons, on five values.
"""

from typing import NamedTuple

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Points, dots
from shapefilters.core.backends.backend import Array, Patches
from shapefilters.core.compute import kernel

_BLUR = 1.2  # The width, in patch spacings, over which curvature is measured.
_CURVATURE, _NORMAL = 0.7, 1.5  # What a standard deviation of curvature counts as, and a radian of turn.
_STRENGTH = 0.5  # Of this pull, where that of each direction's matches is 1.
# Skulls or bones of one species lie within the first gap. Their nearest points are then a better guide than
# their curvature, which differs by individual detail. Teeth of different genera lie beyond the second.
_ALIKE, _UNLIKE = 0.025, 0.045


class Features(NamedTuple):
    """Of n patches: both principal curvatures and the normal."""

    values: Array  # (n, 5)
    slopes: Array  # (n, 5, 3) their gradients along the surface.

    def times(self, factors: Floats) -> "Features":
        return Features(self.values * factors, self.slopes * factors[:, None])


@kernel
def _slopes(
    points: Points, normals: Points, areas: Floats, pairs: Indices, width: float, least_cosine: float,
    values: Floats, slopes: Floats,
) -> None:  # fmt: skip
    """Fit each value's gradient to the neighbours, under a Gaussian of this width."""
    totals, gap = np.full(len(points), 1e-300), np.zeros(3)
    for pair in range(len(pairs)):
        i, j = pairs[pair, 0], pairs[pair, 1]
        squared = cosine = 0.0
        for k in range(3):
            gap[k] = points[j, k] - points[i, k]
            squared, cosine = squared + gap[k] ** 2, cosine + normals[i, k] * normals[j, k]
        if cosine > least_cosine:
            weight = np.exp(-squared / (2 * width**2))
            for own, other in ((i, j), (j, i)):
                totals[own] += weight * areas[other] * squared / 2
                for v in range(values.shape[1]):
                    for k in range(3):
                        slopes[own, v, k] += weight * areas[other] * (values[j, v] - values[i, v]) * gap[k]
    for i in range(len(points)):
        for v in range(values.shape[1]):
            up = slopes[i, v, 0] * normals[i, 0] + slopes[i, v, 1] * normals[i, 1]
            up += slopes[i, v, 2] * normals[i, 2]
            for k in range(3):
                slopes[i, v, k] = (slopes[i, v, k] - up * normals[i, k]) / totals[i]


def features_of(patches: Patches, means: Patches, spacing: float) -> Features:
    """The features of patches on the host, from their `means`. Curvatures are per unit of length."""
    from scipy.spatial import cKDTree

    points, normals, areas, width = means.points, means.normals, means.weights, _BLUR * spacing
    pairs = cKDTree(points).query_pairs(2.5 * width, output_type="ndarray").astype(np.int64)

    def gradients(values: Floats, width: float, least_cosine: float) -> Floats:
        slopes = np.zeros((*values.shape, 3))
        _slopes(points, normals, areas, pairs, width, least_cosine, values, slopes)
        return slopes

    shape = gradients(normals, width, -0.5)  # The shape operator, once its columns are tangent too.
    shape -= normals[:, :, None] * np.einsum("ni,nij->nj", normals, shape)[:, None]
    shape = (shape + shape.swapaxes(1, 2)) / 2
    mean = np.einsum("nii->n", shape) / 2
    half = np.sqrt((dots(shape, shape).sum(axis=1) / 2 - mean**2).clip(0))
    values = np.column_stack([mean + half, mean - half, normals])
    slopes = gradients(values, width / 2, 0.0)
    return Features(values + dots(slopes, (patches.points - points)[:, None]), slopes)


def worth_of(features: Features, areas: Floats, spacing: float) -> Floats:
    """(5,) the factors that make a prototype's features, and those of its targets, comparable."""
    bends = features.values[:, :2] - areas @ features.values[:, :2]
    spreads = np.sqrt(areas @ bends**2 + (0.01 / spacing) ** 2)  # A sphere's would be all noise.
    return np.r_[_CURVATURE / spreads, [_NORMAL] * 3]


def strength_at(gap: float) -> float:
    """How strongly features pull, given the median distance between the surfaces in `feature_size`."""
    return _STRENGTH * float(np.clip((gap - _ALIKE) / (_UNLIKE - _ALIKE), 0, 1))


def slide(
    source: Patches, own: Features, target: Patches, theirs: Features, found: Array, spacing: float,
    strengths: Array,
) -> tuple[Array, Array]:  # fmt: skip
    """The (n, 3, 3) stiffness and the (n, 3) force on source patches, given each one's match and strength."""
    gaps, width = target.points[found] - source.points, _BLUR * spacing
    slopes, unlike = (own.slopes + theirs.slopes[found]) / 2, own.values - theirs.values[found]
    trust = source.weights * (source.normals * target.normals[found]).sum(1).clip(0) ** 2
    trust = strengths * width**2 * trust / (1 + (gaps * gaps).sum(1) / width**2)
    weighted = (slopes * (trust[:, None] / (1 + unlike**2))[:, :, None]).swapaxes(1, 2)
    stiffness = weighted @ slopes
    return stiffness, (weighted @ unlike[:, :, None] + stiffness @ gaps[:, :, None])[:, :, 0]
