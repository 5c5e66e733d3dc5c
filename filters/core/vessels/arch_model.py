"""One model of the aortic arch, fitted to a centerline: a semicircle between two straight limbs.

Its apex places an aorta's cuts without help from branches, and wherever the segmentation ends.
Positions on the model are in spans from the apex, with the flow.
"""

from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Points
from shapefilters.core.vessels.tube import Tube

# The fit's weight rises and falls between these positions. They leave out the root, which not all show.
_WINDOW = (-0.8, -0.4, 1.0, 1.8)
_SAMPLES = 40
_MOST_STEPS, _SETTLED = 60, 1e-5
# What the search expects: the span in radii, with its spread as a logarithm, and the longest ascending limb.
_SLENDERNESS, _SPREAD, _LONGEST = 6.5, 0.4, 2.0
_FAR, _STEEP = 5.0, 0.85  # Within so many spans, a descending aorta falls by this share of the model's fall.
_UNLIKELY = 0.03  # The cost of a feature that is wholly wrong. A straight tube's misfit costs about as much.


@dataclass(frozen=True, eq=False)
class Arch:
    """The model on a trunk that starts at the inlet."""

    apex: float  # A position on the trunk.
    span: float  # Between the limbs.
    up: Floats  # (3,) from the base of the semicircle to its apex.
    descent: float  # About 1 if the trunk goes on downward, as a descending aorta does.


def _curve(positions: Floats) -> Floats:
    """(..., 2) points of the model with a span of 1."""
    angles = np.clip(2 * positions, -np.pi / 2, np.pi / 2)
    return np.stack([np.sin(angles) / 2, np.cos(angles) / 2 - np.abs(positions - angles / 2)], axis=-1)


def _weights(positions: Floats) -> Floats:
    weights = np.interp(positions, _WINDOW, [0, 1, 1, 0])
    return weights / weights.sum()


def _laid_on(points: Points, curve: Floats, weights: Floats) -> tuple[Points, Floats]:
    """The weighted gaps from (..., n, 3) points to a flat curve in its best pose, and that pose's axes."""
    weights = weights[..., None]
    points, curve = (x - (weights * x).sum(axis=-2, keepdims=True) for x in (points, curve))
    left, _, right = np.linalg.svd((weights * points).swapaxes(-1, -2) @ curve, full_matrices=False)
    axes = left @ right
    return np.sqrt(weights) * (points - curve @ axes.swapaxes(-1, -2)), axes


def _descents(trunk: Tube, apexes: Floats, spans: Floats, ups: Points) -> Floats:
    """How far the trunk falls after each apex, as a share of the model's fall. A kink's limb turns back."""
    ends = np.minimum(apexes + _FAR * spans, trunk.length)
    falls = ((trunk.point_at(apexes) - trunk.point_at(ends)) * ups).sum(axis=-1) / spans
    return falls / np.maximum(0.5 - _curve((ends - apexes) / spans)[..., 1], 0.1)


def search_arch(trunk: Tube) -> tuple[float, float, float]:
    """The cost, apex and span of the likeliest arch on a trunk that starts at its inlet, roughly."""
    radius, widest = np.percentile(trunk.radius_at(np.linspace(0, trunk.length, 200)), [50, 85])
    apexes, spans = np.meshgrid(
        np.linspace(0, trunk.length, int(np.clip(2 * trunk.length / radius, 8, 400))),
        radius * np.geomspace(2.5, 20, 18),
    )
    model = np.linspace(_WINDOW[0], _WINDOW[-1], _SAMPLES // 2 + 2)[1:-1]
    positions = apexes[..., None] + spans[..., None] * model
    shown = np.minimum(positions, trunk.length - positions) / (spans[..., None] * (model[1] - model[0]))
    weights = _weights(model) * np.clip(shown + 0.5, 1e-9, 1)
    covered = weights.sum(axis=-1)
    weights /= covered[..., None]
    gaps, axes = _laid_on(trunk.point_at(positions) / spans[..., None, None], _curve(model), weights)
    calibres = (weights * trunk.radius_at(positions)).sum(axis=-1)
    oddities = [
        1 - covered,
        3 * (0.8 - covered),
        1.5 * (1 + apexes / spans / _WINDOW[0]),  # Little comes before it, as at the bend of the root.
        (apexes / spans - _LONGEST) / 2,
        2 * (apexes / calibres / (_LONGEST * _SLENDERNESS) - 1),
        2 * (np.abs(np.log(spans / calibres / _SLENDERNESS)) - _SPREAD),
        np.log(widest / calibres) - _SPREAD,  # It is thin, as a winding iliac artery is.
        2 * (_STEEP - _descents(trunk, apexes, spans, axes[..., 1])),
    ]
    costs = (gaps**2).sum(axis=(-2, -1)) + _UNLIKELY * np.maximum(oddities, 0).sum(axis=0)
    return float(costs.min()), float(apexes.flat[costs.argmin()]), float(spans.flat[costs.argmin()])


def fit_arch(trunk: Tube, apex: float, span: float, reach: float = np.inf, widest: float = np.inf) -> Arch:
    """Refine a rough arch by Gauss-Newton steps on Σ w‖trunk(s) − pose · span · model((s − apex) / span)‖².

    The weights follow the estimate, so that the result depends on the stretch within the window alone,
    and on nothing that lies further than `reach` after the apex. The span stays within `widest`.
    """
    guess, low, high = np.array([apex, span]), [0, span / 2], [trunk.length, min(1.5 * span, widest)]
    for _ in range(_MOST_STEPS):
        first, last = np.clip(guess[0] + guess[1] * np.take(_WINDOW, [0, -1]), 0, trunk.length)
        last = min(last, guess[0] + reach)
        positions, nudge = np.linspace(first, last, _SAMPLES), _SETTLED * span
        apexes, spans = (guess + nudge * np.eye(3, 2, -1)).T[..., None]
        curves = spans[..., None] * _curve((positions - apexes) / spans)
        gaps, axes = _laid_on(trunk.point_at(positions), curves, _weights((positions - guess[0]) / guess[1]))
        slopes = (gaps[1:] - gaps[0]).reshape(2, -1).T / nudge
        step = np.linalg.lstsq(slopes, -gaps[0].ravel(), rcond=None)[0]
        if guess[1] >= widest and step[1] > 0:  # Then only the apex is free.
            step = np.linalg.lstsq(slopes * [1, 0], -gaps[0].ravel(), rcond=None)[0]
        before, guess = guess, np.clip(guess + np.clip(step, -span / 10, span / 10), low, high)
        if np.abs(guess - before).max() < nudge:
            break
    up = axes[0, :, 1]
    return Arch(float(guess[0]), float(guess[1]), up, float(_descents(trunk, guess[0], guess[1], up)))
