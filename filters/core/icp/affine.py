"""Affine alignment, read as three stretches along perpendicular axes."""

from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Matrix, Points
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.icp.align import Fit, align
from shapefilters.core.icp.loop import normal_equations
from shapefilters.core.icp.pairs import Pairs
from shapefilters.core.icp.robust import SampledPair
from shapefilters.core.icp.surface import Surface, principal_frame
from shapefilters.core.transform import compose

_FLAT = 0.01  # Points whose least spread is below this share of their largest count as coplanar.
_COLLAPSED = 4.0  # The largest ratio of two stretches that is still a deformation.
_LEAST_OVERLAP = 0.5  # Of the surface that overlaps more.
_DETERMINED = 2e-4  # The least ratio between the stiffness of the loosest and the firmest motion.
_COUNTS = 0.01  # Pairs of less weight are no part of the registration error.


@dataclass(frozen=True)
class AffineFit:
    """An affine alignment. Row i of both sets of axes belongs to `singular_values[i]`, largest first."""

    fit: Fit
    fre: float  # The RMS distance between the pairs of the last step.
    overlap: float
    singular_values: Floats
    source_axes: Floats
    reference_axes: Floats


def _refuse_flat(spreads: Floats, what: str) -> None:
    if not spreads[2] > _FLAT * spreads[0]:
        raise DegenerateInput(
            f"The {what} are coplanar, which leaves the stretch across that plane undetermined. "
            "Use points or a region with some depth."
        )


def fit_affine(source: Points, target: Points) -> Matrix:
    """Minimise Σ ‖A·sᵢ + t − pᵢ‖² over (n, 3) paired points, four or more that are not coplanar."""
    if len(source) < 4:
        raise DegenerateInput(f"An affine map needs at least 4 pairs of points, not {len(source)}.")
    for points in source, target:
        _refuse_flat(principal_frame(points)[2], "picked points")
    source_centre, target_centre = source.mean(axis=0), target.mean(axis=0)
    linear = np.linalg.lstsq(source - source_centre, target - target_centre)[0].T
    return compose(linear, target_centre - linear @ source_centre)


def refuse_coplanar(source: Surface, reference: Surface) -> None:
    """Raise DegenerateInput if either shape is flat."""
    _refuse_flat(source.spreads, "source's points")
    _refuse_flat(reference.spreads, "reference's points")


def _refuse_sliding(pairs: Pairs, weights: Floats) -> None:
    centre, axes, spreads = principal_frame(pairs.middles[0, weights[0] > _COUNTS])
    _refuse_flat(spreads, "parts that overlap")
    whiten = np.kron(np.eye(3), compose(axes / spreads))
    stiffness = np.linalg.eigvalsh(
        whiten.T @ normal_equations(pairs, weights, centre, 1.0)[0, :, :12] @ whiten
    )
    if stiffness[0] < _DETERMINED * stiffness[-1]:
        raise DegenerateInput(
            "The surfaces can slide along each other, as cylinders or ellipsoids do, so no one affine map "
            "fits best. Include a region with more features."
        )


def stretches_of(matrix: Matrix) -> tuple[Floats, Floats, Floats]:
    """A map's (3,) singular values, largest first, and as (3, 3) rows their directions before and after."""
    left, stretches, right = np.linalg.svd(matrix[:3, :3])
    signs = np.sign(right[range(3), np.abs(right).argmax(axis=1)])[:, None]
    return stretches, signs * right, signs * left.T


def checked(source: Surface, reference: Surface, fit: Fit, fre: float | None = None) -> AffineFit:
    """The stretches of a fit. Raises DegenerateInput if they would mean nothing."""
    stretches, *axes = stretches_of(fit.matrix)
    advice = "Check that both show the same object, or start from well-spread picked points."
    if not stretches[0] < _COLLAPSED * stretches[2]:
        found = ", ".join(f"{value:.3g}" for value in stretches)
        raise DegenerateInput(f"The fit collapsed: its stretches are {found}. {advice}")
    if fit.reflected:
        raise DegenerateInput(f"The fit is a reflection: one surface may be mirrored. {advice}")
    sampled = SampledPair(source, reference, 2048, exact=True)
    pairs, weights = sampled.match(fit.matrix[None])
    overlap = max(sampled.overlaps(pairs))
    if overlap < _LEAST_OVERLAP:
        raise DegenerateInput(
            f"Too little overlap: only {overlap:.0%} of a surface meets the other. {advice}"
        )
    _refuse_sliding(pairs, weights)
    if fre is None:
        fre = float(np.sqrt(np.mean(pairs.distances[weights > _COUNTS] ** 2)))
    return AffineFit(fit, fre, overlap, stretches, *axes)


def align_affine(
    source: Surface, reference: Surface, *, start: Matrix | None = None, samples: int | None = None
) -> AffineFit:
    """The affine map from source to reference, from `start` or else from any pose."""
    refuse_coplanar(source, reference)
    fit = align(source, reference, model="affine", start=start, reflection=True, samples=samples)
    return checked(source, reference, fit)
