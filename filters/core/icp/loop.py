"""The ICP loop, for rigid, similarity and affine maps, on many poses at once.

Each step minimises Σ wᵢ (nᵢ · (D·mᵢ + t) − rᵢ)² over the model's small motions (D, t), where mᵢ is
the middle of pair i. Taking the middle treats both surfaces alike, so noise does not shrink the map.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np

from shapefilters.core.arrays import Floats, Mask, dots, lengths
from shapefilters.core.compute import kernel
from shapefilters.core.icp.pairs import Pairs

Model = Literal["rigid", "similarity", "affine"]
Matcher = Callable[[Floats], tuple[Pairs, Floats]]  # From (k, 4, 4) poses to their pairs and weights.

_DAMPING = 1e-9  # Keeps a plane or a sphere from sliding along itself.
_MOST_GAIN = 2.5
_LONGEST_STEP = 0.5  # In radii. A much longer one could turn the surface inside out.
# An affine map flattens a shape without end to fit a flat one. It stops at this ratio of two stretches.
_FLATTEST = 100.0
_EXACT = 1e-7  # A step this short, in radii, ends the loop even if nothing is left of the residual.
_BLOCK = 1024  # Pairs in one product. BLAS would start threads for more, and they would hinder ours.
_IDENTITY = np.eye(3)


def _motions(model: Model) -> Floats:
    """A basis of the model's small motions, as flattened 3×4 matrices (D | t)."""
    if model == "affine":
        return np.eye(12)
    unit = np.eye(12).reshape(3, 4, 12)
    shifts, turns = unit[:, 3], [unit[i, j] - unit[j, i] for i, j in ((0, 1), (1, 2), (2, 0))]
    return np.vstack([shifts, turns, *([np.trace(unit)] if model == "similarity" else [])])


MOTIONS = {model: _motions(model) for model in ("rigid", "similarity", "affine")}


@kernel
def _weighted_rows(table: Floats, weights: Floats, centre: Floats, radius: float, rows: Floats) -> None:
    for k in range(len(table)):
        for i in range(table.shape[1]):
            root = np.sqrt(weights[k, i])
            for a in range(3):
                rows[k, i, 4 * a + 3] = along = root * table[k, i, 3 + a]
                for b in range(3):
                    rows[k, i, 4 * a + b] = along * (table[k, i, b] - centre[b]) / radius
            rows[k, i, 12] = root * table[k, i, 6] / radius


def normal_equations(pairs: Pairs, weights: Floats, centre: Floats, radius: float) -> Floats:
    """The (k, 12, 13) system [H | g] for (D | t), with positions taken from `centre` in units of `radius`."""
    poses, count = weights.shape
    blocks = count // _BLOCK + 1
    rows = np.zeros((poses, blocks * -(-count // blocks), 13))
    _weighted_rows(pairs.table, weights, centre, radius, rows)
    rows = rows.reshape(poses, blocks, rows.shape[1] // blocks, 13)
    return (rows[..., :12].swapaxes(2, 3) @ rows).sum(axis=1)


def _cayley(small: Floats) -> Floats:
    """The map that moves each point by `small` times the middle of its path. A skew one gives a rotation."""
    return np.linalg.solve(_IDENTITY - small / 2, _IDENTITY + small / 2)


def best_motions(sums: Floats, model: Model) -> Floats:
    """The (k, 12) small motions of the model that best meet the normal equations."""
    basis = MOTIONS[model]
    system = basis @ sums[..., :12] @ basis.T
    system += np.eye(len(basis)) * (_DAMPING * np.trace(system, axis1=1, axis2=2) + 1e-300)[:, None, None]
    return np.linalg.solve(system, basis @ sums[..., 12:])[..., 0] @ basis


def finite_motions(small: Floats, centre: Floats, radius: float) -> Floats:
    """The (k, 4, 4) maps for (k, 12) small motions. They stay rigid, or similar, if the motions are."""
    small = small.reshape(-1, 3, 4)
    turn = (small[..., :3] - small[..., :3].transpose(0, 2, 1)) / 2
    linear = _cayley(turn) @ _cayley(small[..., :3] - turn)
    shift = radius * ((linear + _IDENTITY) @ small[..., 3:])[..., 0] / 2
    return compose_all(linear, centre - linear @ centre + shift)


def compose_all(linear: Floats, translations: Floats) -> Floats:
    """(k, 4, 4) matrices from (k, 3, 3) linear parts and (k, 3) translations."""
    matrices = np.zeros((len(linear), 4, 4))
    matrices[:, :3, :3], matrices[:, :3, 3], matrices[:, 3, 3] = linear, translations, 1
    return matrices


def iterate(
    poses: Floats,
    match: Matcher,
    model: Model,
    centre: Floats,
    radius: float,
    *,
    steps: int,
    tolerance: float,
) -> tuple[Floats, Mask]:
    """Refine (k, 4, 4) poses, and tell which have converged.

    A pose has converged when a step is under `tolerance` times its RMS residual. One that
    collapses has not.
    """
    poses, moving = poses.copy(), np.arange(len(poses))
    gain, last, collapsed = np.ones(len(poses)), np.zeros((len(poses), 12)), np.zeros(len(poses), bool)
    for _ in range(steps):
        pairs, weights = match(poses[moving])
        small = best_motions(normal_equations(pairs, weights, centre, radius), model)
        # Reweighting creeps. Steps that keep their direction are lengthened by Aitken's rule.
        repeated = dots(small, last) / (dots(last, last) + 1e-300)
        gain = (gain / np.maximum(1 - repeated, 1 / _MOST_GAIN)).clip(1, _MOST_GAIN)
        size = gain * lengths(small)
        step = small * (gain / np.maximum(size / _LONGEST_STEP, 1))[:, None]
        stepped = finite_motions(step, centre, radius) @ poses[moving]
        flat = (
            np.linalg.cond(stepped[:, :3, :3]) > _FLATTEST if model == "affine" else np.zeros(len(step), bool)
        )
        poses[moving[~flat]], collapsed[moving[flat]] = stepped[~flat], True
        residual = np.sqrt(dots(weights, pairs.residuals**2) / (weights.sum(axis=1) + 1e-300))
        unsettled = (size > tolerance * residual / radius + _EXACT) & ~flat
        moving, gain, last = moving[unsettled], gain[unsettled], small[unsettled]
        if not len(moving):
            break
    return poses, ~(collapsed | np.isin(np.arange(len(poses)), moving))
