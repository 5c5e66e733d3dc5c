"""Whether two scans show one mouth.

Arches and crowns are much alike between people, so a close fit proves little. The fine relief of the
rugae and the gum is each person's own, and it outlasts growth.
"""

from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, dots, normalised
from shapefilters.core.dental.field import Field
from shapefilters.core.icp import Surface
from shapefilters.core.icp.pairs import pair_one_way

_PATCH_AREA = 10.0  # mm²: relief is the height of a patch's middle over the plane through it.
_NEAR = 1.0  # Samples that stay farther from the other scan have no counterpart.
_GUM_BELOW, _CROWNS_ABOVE = -8.0, -5.0
_GENTLE = 0.96  # The mean cosine between a gum patch's normals. Its folds at the teeth are alike in everyone.
_FEWEST = 100
# Between different people, and between the two halves of one arch, the correlations stayed below these.
_SAME_GUM, _SAME_CROWNS = 0.65, 0.93


@dataclass(frozen=True)
class Likeness:
    """The correlation of fine relief between corresponding points; 0 where too little is shared."""

    gum: float
    crowns: float

    @property
    def one_mouth(self) -> bool:
        return self.gum > _SAME_GUM or self.crowns > _SAME_CROWNS


def _correlation(heights: Floats) -> float:
    if len(heights) < _FEWEST:
        return 0.0
    return float(np.corrcoef(np.tanh(heights.T / (2 * np.abs(heights).mean())))[0, 1])


def measure_likeness(source: Surface, reference: Surface, field: Field) -> Likeness:
    """Compare the relief of the deformed source with that of the reference."""
    from scipy.spatial import cKDTree

    moved = field.carry(source.samples)
    pairs = pair_one_way(moved, reference.exact)
    shared = np.flatnonzero((pairs.covered[0] > 0) & (pairs.distances[0] < _NEAR) & (pairs.cosines[0] > 0.5))
    count = max(round(_PATCH_AREA * len(moved.points) / source.mesh.area), 8)
    if len(shared) < max(count, _FEWEST):
        return Likeness(0.0, 0.0)
    (points, normals), gaps = moved.at(shared), pairs.residuals[0, shared]
    patches = cKDTree(points).query(points[::2], count)[1]
    offsets, around = points[patches] - points[::2, None], normals[patches]
    up = normalised(around.sum(axis=1))[:, None]
    own, facing = dots(offsets, up), dots(around, up)
    heights = np.stack([own, own + gaps[patches] * facing], axis=-1)
    plane = offsets - own[..., None] * up + up  # A constant, and the position within the plane.
    normal_equations = plane.transpose(0, 2, 1) @ plane + 1e-9 * np.eye(3), plane.transpose(0, 2, 1) @ heights
    relief = (heights - plane @ np.linalg.solve(*normal_equations))[:, :3].mean(axis=1)
    level = source.samples.points[shared[::2], 2]
    gum = (level < _GUM_BELOW) & (facing.mean(axis=1) > _GENTLE)
    return Likeness(_correlation(relief[gum]), _correlation(relief[level > _CROWNS_ABOVE]))
