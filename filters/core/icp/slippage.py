"""Surfaces that slide along themselves, such as planes, cylinders and spheres.

Matches to tangent planes leave those motions open (Gelfand and Guibas 2004). Only the outlines can fix
them, and only if both surfaces are whole.
"""

from dataclasses import replace

import numpy as np

from shapefilters.core.arrays import Floats, Matrix, dots, lengths, normalised
from shapefilters.core.icp.loop import MOTIONS, Model, finite_motions, normal_equations
from shapefilters.core.icp.pairs import Pairs
from shapefilters.core.icp.robust import SampledPair, robust_weights
from shapefilters.core.transform import transform

_SLIPS = 1e-3  # A motion slips if less than this share of its square is across the surface,
_NOISE = 0.35  # plus this share of (1 − the cosine between matched normals), of which noise explains 0.25.
# Unlike shapes look like noise too, and real anatomy has shares from 0.006 up. So noise may explain only
# the first, unless the reference's least spread is under the second, in radii.
_MOST_NOISE, _FLAT = 0.003, 0.05
_WHOLE = 0.9  # Two surfaces are the same piece if this share of their samples face the other.
_STEPS = 40
_HOLD = 0.003  # The stiffness that all samples together add to those beyond the outline.
_STILL = 1e-7  # In radii.


class _Slide:
    """Least squares over the model's motions, in the reference's frame."""

    def __init__(self, sampled: SampledPair, model: Model) -> None:
        self.sampled, self.basis = sampled, MOTIONS[model]
        self.frame = sampled.reference.centre, sampled.reference.radius

    def system(self, pairs: Pairs, weights: Floats, directions: Floats, offsets: Floats) -> Floats:
        """The (12, 13) normal equations that move each pair by its offset, as measured in a direction."""
        table = pairs.table.copy()
        table[0, :, 3:6], table[0, :, 6] = directions, (directions * offsets).sum(axis=1)
        return normal_equations(replace(pairs, table=table), weights[None], *self.frame)[0]

    def point_to_point(self, pairs: Pairs, weights: Floats, offsets: Floats) -> Floats:
        return np.sum([self.system(pairs, weights, axis, offsets) for axis in np.eye(3)], axis=0)

    def slipping(self, pairs: Pairs) -> Floats:
        """(k, 12) motions that the matches do not resist."""
        weights = robust_weights(pairs)[0]
        if not weights.sum() > 0:
            return self.basis[:0]
        across = self.basis @ normal_equations(pairs, weights[None], *self.frame)[0, :, :12] @ self.basis.T
        whole = self.basis @ self.point_to_point(pairs, weights, pairs.middles[0])[:, :12] @ self.basis.T
        sizes, axes = np.linalg.eigh(whole)
        unit = axes / np.sqrt(sizes.clip(1e-12 * sizes[-1]))
        shares, motions = np.linalg.eigh(unit.T @ across @ unit)
        noise, reference = _NOISE * np.average(1 - pairs.cosines[0], weights=weights), self.sampled.reference
        least = _SLIPS + (
            noise if reference.spreads[2] < _FLAT * reference.radius else min(noise, _MOST_NOISE)
        )
        return (unit @ motions[:, shares < least]).T @ self.basis

    def step(self, pose: Matrix, motions: Floats, by_outline: bool) -> Floats:
        """The (12,) small motion that brings the samples beyond an outline back, or else all together."""
        pairs, (own, other) = self.sampled.pairs(pose[None]), self.sampled.samples
        middles, count = pairs.middles[0], len(own.points)
        offsets = 2 * np.vstack(
            [middles[:count] - transform(pose, own.points), other.points - middles[count:]]
        )
        if by_outline:
            beyond, gaps = pairs.covered[0] == 0, pairs.distances[0]
            directions = normalised(offsets)
            sums = self.system(pairs, 1.0 * beyond, directions, directions * gaps[:, None])
            sums += _HOLD * self.point_to_point(pairs, np.ones(len(offsets)), 0 * offsets)
        else:
            squares = dots(offsets, offsets)
            sums = self.point_to_point(pairs, 1 / (1 + squares / (9 * np.median(squares) + 1e-300)), offsets)
        return np.linalg.lstsq(motions @ sums[:, :12] @ motions.T, motions @ sums[:, 12])[0] @ motions


def slips(sampled: SampledPair, pose: Matrix, model: Model) -> bool:
    """Whether the matches of a (4, 4) pose leave some motion open."""
    return len(_Slide(sampled, model).slipping(sampled.pairs(pose[None]))) > 0


def slid(sampled: SampledPair, pose: Matrix, model: Model) -> tuple[Matrix, bool]:
    """A settled (4, 4) pose, slid until the outlines meet; and whether it is loose since they cannot."""
    if model == "affine":  # `affine.checked` refuses such surfaces.
        return pose, False
    slide = _Slide(sampled, model)
    before, meshes = sampled.pairs(pose[None]), sampled.source.signed and sampled.reference.signed
    if (meshes and before.covered.all()) or not len(motions := slide.slipping(before)):
        return pose, False
    moved = pose
    # A cloud's outline is only as sharp as its spacing, so its points then find their partners.
    for by_outline in (True,) if meshes else (True, False):
        for _ in range(_STEPS):
            small = slide.step(moved, motions, by_outline)
            small /= np.maximum(4 * lengths(small), 1)
            moved = finite_motions(small[None], *slide.frame)[0] @ moved
            if lengths(small) < _STILL:
                break
    if _facing(sampled, sampled.pairs(moved[None])) > _WHOLE:
        return moved, False
    return pose, _facing(sampled, before) <= _WHOLE


def _facing(sampled: SampledPair, pairs: Pairs) -> float:
    """The lesser of the two surfaces' shares of samples that face the other."""
    return min(float(half.mean()) for half in np.split(pairs.covered[0], [len(sampled.samples[0].points)]))
