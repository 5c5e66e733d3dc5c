"""The superimposition of two scans on what has stayed: the palate, away from the teeth.

If its halves have parted, no one rigid motion fits it. The midline is then held still, and goes with one
half if the tissue gave way on the other side of it alone.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

import numpy as np

from shapefilters.core.arrays import Floats, Mask, Matrix, Points, dots, lengths
from shapefilters.core.dental.correspondence import Correspondence
from shapefilters.core.dental.crowns import Crown, nearest_crowns
from shapefilters.core.dental.following import evenly, fit_bodies, misfits
from shapefilters.core.dental.naming import Naming, side_of
from shapefilters.core.icp.surface import Oriented, Surface
from shapefilters.core.procrustes.pairwise import fit_rigid
from shapefilters.core.transform import transform

_FOLLOWS = 4.0, 2.0  # Gum this near a crown, in mm, moves with it. The second is for a closely trimmed scan.
_FEWEST, _SAMPLES = 100, 700
_SUTURE = 7.0  # The tissue gives way within this of the midline.
# The halves have parted if by so many mm, and if they then fit so many times better.
_PARTED, _BETTER = 0.4, 1.3
_MIDDLES, _WIDTHS = np.arange(-6.0, 7), (1.5, 3.0)  # Where, and over what half width, it may have given way.
_ASIDE, _CLEARLY = 2.5, 0.75  # That is on one side if so far from the midline, at this share of the misfit.
_CAP = 0.3  # mm. Larger gaps all count alike.
# Tissue is unchanged if it fits within so many times the crowns' misfit, and a point of it within the second.
_UNCHANGED, _IN_PLACE = 1.5, 4.0


@dataclass(frozen=True)
class Superimposition:
    motion: Matrix  # Rigid, from the first scan to the second.
    tissue: Literal["palate", "gum", "teeth and gum"]
    held: Literal["all", "midline", "-x", "+x"]  # Which part of that tissue.
    parting: float  # How far its halves moved apart, in mm.
    misfit: float

    def reversed(self) -> "Superimposition":
        return Superimposition(np.linalg.inv(self.motion), self.tissue, self.held, -self.parting, self.misfit)


def _from_midline(points: Points, crowns: list[Crown], naming: Naming) -> Floats:
    """How far toward +x points lie from the line that runs between the teeth of each pair."""
    centres = {
        (side_of(n), n % 10): crown.centre for n, crown in zip(naming.numbers, crowns, strict=True) if n
    }
    middles = [
        (centre + centres[1, p]) / 2
        for (side, p), centre in centres.items()
        if side < 0 and (1, p) in centres
    ]
    if len(middles) < 3:
        return points[:, 0]
    x, y, _ = np.transpose(middles)
    return points[:, 0] - np.polyval(np.polyfit(y, x, 1), points[:, 1])


def _tissue(
    points: Points, crowns: list[Crown], upper: bool
) -> tuple[Mask, Literal["palate", "gum", "teeth and gum"]]:
    if crowns:
        nearest, distances = nearest_crowns(crowns, points)
        centres, outward = np.array([[crown.centre, crown.axes[1]] for crown in crowns]).transpose(1, 0, 2)
        palate = upper & (distances > _FOLLOWS[0]) & (dots(points - centres[nearest], outward[nearest]) < 0)
        if palate.sum() >= 3 * _FEWEST:
            return palate, "palate"
        for reach in _FOLLOWS:
            if (distances > reach).sum() >= 3 * _FEWEST:
                return distances > reach, "gum"
    return np.ones(len(points), bool), "teeth and gum" if crowns else "gum"


def _still_half(points: Points, across: Floats, halves: Floats, reference: Surface) -> int | None:
    """The half, 0 or 1, that the midline has gone with, from points near it; None if it lies between them."""
    if len(points) < _FEWEST / 2:
        return None
    left, right = (transform(half, points) for half in halves)
    middles, widths = np.transpose(list(product(_MIDDLES, _WIDTHS)))[..., None]
    shares = np.clip(0.5 + (across - middles) / (2 * widths), 0, 1)[..., None]
    gaps = reference.exact.tree.nearest((left + shares * (right - left)).reshape(-1, 3), within=_CAP).distance
    scores = np.minimum(gaps, _CAP).reshape(len(middles), -1).mean(axis=1)
    best, central = scores.argmin(), np.abs(middles[:, 0]) <= 1
    if abs(middles[best, 0]) > _ASIDE and scores[best] < _CLEARLY * scores[central].min():
        return int(middles[best, 0] < 0)
    return None


def superimpose(
    samples: Oriented, moved: Points, crowns: list[Crown], naming: Naming, reference: Surface
) -> Superimposition:
    """Lay the first scan's stable part on the second, the `reference`. Both are in their anatomical frames.

    The part is sought among n `samples`, which have gone roughly to the (n, 3) points `moved`.
    """
    stable, tissue = _tissue(samples.points, crowns, naming.upper > 0.5)
    across = _from_midline(samples.points, crowns, naming)
    parts = [stable, stable & (across < -_SUTURE), stable & (across > _SUTURE)]
    if min(part.sum() for part in parts) < _FEWEST / 2:
        parts = parts[:1]
    bodies = evenly([samples.at(np.flatnonzero(part)) for part in parts], _SAMPLES)
    starts = np.array([fit_rigid(samples.points[part], moved[part]) for part in parts])
    poses = fit_bodies(bodies, starts, reference, 10, 1.0)
    whole, *halves = misfits(bodies, poses, reference).tolist()
    if not halves:
        return Superimposition(poses[0], tissue, "all", np.nan, whole)

    points = samples.points[stable]
    left, right = (transform(pose, points) for pose in poses[1:])
    middles = bodies.points[1:].mean(axis=1)
    ends = np.array([transform(pose, middle) for pose, middle in zip(poses[1:], middles, strict=True)])
    parting = float(lengths(ends[1] - ends[0]) - lengths(middles[1] - middles[0]))
    if lengths(right - left).mean() < _PARTED or whole < _BETTER * min(halves):
        return Superimposition(poses[0], tissue, "all", parting, whole)
    near = np.flatnonzero((np.abs(across) < _SUTURE + 2) & (nearest_crowns(crowns, samples.points)[1] > 1))
    near = near[:: 1 + len(near) // 500]
    still = _still_half(samples.points[near], across[near], poses[1:], reference)
    if still is None:
        return Superimposition(fit_rigid(points, (left + right) / 2), tissue, "midline", parting, max(halves))
    return Superimposition(poses[1 + still], tissue, "+x" if still else "-x", parting, halves[still])


def with_still_gum(
    found: Correspondence, still: Superimposition, crowns: list[Crown], noise: float, reference: Surface
) -> Correspondence:
    """Hold the gum still where it is unchanged. A smooth field would drag it along itself, after the teeth.

    `noise` is the usual misfit of the crowns, in mm.
    """
    if found.affine or not found.on_crown.any() or still.held != "all" or still.misfit > _UNCHANGED * noise:
        return found
    rigidly = transform(still.motion, found.points)
    held = reference.exact.tree.nearest(rigidly, within=_IN_PLACE * noise).index >= 0
    held &= nearest_crowns(crowns, found.points, _FOLLOWS[0])[0] < 0
    moved, without = (np.where(held[:, None], rigidly, own) for own in (found.moved, found.moved_without))
    return replace(found, moved=moved, moved_without=without)
