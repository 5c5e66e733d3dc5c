"""The best rigid or similarity map between two sets of paired points."""

import numpy as np

from shapefilters.core.arrays import Floats, Matrix, Points, dots
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.transform import compose


def best_rotations(covariances: Floats) -> Floats:
    """The rotations that turn sources onto targets, from their (..., 3, 3) sums of target · sourceᵀ."""
    left, spread, right = np.linalg.svd(covariances)
    if not (spread[..., 1] > 1e-12 * spread[..., 0]).all():
        raise DegenerateInput("The points lie on one line, which leaves the rotation open.")
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left @ right


def fit_rigid(
    source: Points, target: Points, *, weights: Floats | None = None, scaling: bool = False
) -> Matrix:
    """Minimise Σ wᵢ ‖c·R·sᵢ + t − pᵢ‖² over paired (n, 3) points (Umeyama 1991).

    R is a rotation, never a reflection, and c is 1 unless `scaling`.
    Raises DegenerateInput if the points lie on one line.
    """
    share = np.full(len(source), 1 / len(source)) if weights is None else weights / weights.sum()
    source_centre, target_centre = share @ source, share @ target
    centred = source - source_centre
    covariance = ((target - target_centre).T * share) @ centred
    linear = best_rotations(covariance)
    if scaling:
        linear *= np.vdot(linear, covariance) / (share @ dots(centred, centred))
    return compose(linear, target_centre - linear @ source_centre)
