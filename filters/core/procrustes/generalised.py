"""Generalised Procrustes analysis (Gower 1975)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Mask, Matrix, Points, dots
from shapefilters.core.procrustes.pairwise import best_rotations, fit_rigid
from shapefilters.core.transform import compose, resizing, transform

_SETTLED = 1e-7  # Of the mean's radius: for an aorta, far inside the paper's 0.001 mm.
_MOST_ROUNDS = 200


@dataclass(frozen=True)
class Superimposition:
    matrices: list[Matrix]
    mean: Points
    rounds: int


def spread(points: Points, weights: Floats | None = None) -> float:
    """The RMS distance of points from their mean."""
    share = np.full(len(points), 1 / len(points)) if weights is None else weights / weights.sum()
    offsets = transform(compose(np.eye(3), -(share @ points)), points)
    return float(np.sqrt((share @ offsets**2).sum()))


def fit_to_mean(
    shape: Points, mean: Points, *, observed: Mask | None = None, scaling: bool = False
) -> Matrix:
    """The rigid motion that lays a shape on a mean. With `scaling`, it also gets the mean's spread."""
    weights = None if observed is None else observed.astype(float)
    size: Matrix = np.eye(4)
    if scaling:
        size = resizing(spread(mean, weights) / spread(shape, weights))
        shape = transform(size, shape)
    return fit_rigid(shape, mean, weights=weights) @ size


def superimpose(
    shapes: Sequence[Points] | Floats, *, observed: Mask | None = None, scaling: bool = False
) -> Superimposition:
    """Move shapes of corresponding (n, 3) points onto their own mean, which stays where the first one is.

    Points that are not `observed`, an (N, n) mask, move along but have no say. With `scaling`, the
    shapes get one size, and their mean the average of their sizes.
    """
    count, points = len(shapes), len(shapes[0])
    seen = np.ones((1, points), bool) if observed is None else observed
    known = seen.any(axis=0)
    votes = (seen | ~known).astype(float)  # A point that nobody observed still needs a place in the mean.
    voters = np.broadcast_to(votes, (count, points)).sum(axis=0)
    shares = seen / seen.sum(axis=1, keepdims=True)

    # As rows of centred coordinates, all shapes are fitted by one matrix product, and averaged by another.
    rows = np.array(np.swapaxes(shapes, 1, 2), float, order="C")
    centres = rows @ shares[..., None]
    rows -= centres
    size = float(np.sqrt(dots(rows, rows).sum(axis=1) / points - (rows.mean(axis=2) ** 2).sum(axis=1)).mean())
    mean = rows[0].copy()  # Relative to the first shape's centre.
    if observed is not None:
        rows *= votes[:, None]
    spreads = np.sqrt(np.einsum("sxv,sxv,sv->s", rows, rows, shares)) if scaling else np.ones(count)
    rows, rounds, change = rows.reshape(-1, points), 0, np.inf
    while change > _SETTLED * size and rounds < _MOST_ROUNDS:
        turns = best_rotations((rows @ (mean * known).T).reshape(count, 3, 3).swapaxes(1, 2))
        goals = shares @ mean.T
        if scaling:
            turns *= (np.sqrt(shares @ dots(mean.T, mean.T) - dots(goals, goals)) / spreads)[:, None, None]
        new = np.hstack(list(turns)) @ rows / voters + goals.T @ votes / votes.sum(axis=0)
        if scaling:
            middle = mean.mean(axis=1, keepdims=True)  # It must be held, or holes would make the mean drift.
            new = middle + (new - new.mean(axis=1, keepdims=True)) * size / spread(new.T)
        mean, rounds, change = new, rounds + 1, np.abs(new - mean).max()
    shifts = centres[0, :, 0] + goals - (turns @ centres)[..., 0]
    return Superimposition(list(map(compose, turns, shifts)), (mean + centres[0]).T.copy(), rounds)
