"""The crowns of an arch, each a group of samples that point to one centre."""

from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Points, lengths, normalised
from shapefilters.core.dental.network import POLE, predict
from shapefilters.core.dental.rims import Rims
from shapefilters.core.icp.surface import Oriented
from shapefilters.core.mesh import Mesh
from shapefilters.core.search import Tree

_AGREE = 1.5  # Samples whose centres lie this near each other, in mm, vote together.
_SMALLEST = 12.0  # mm² that must do so. An erupting cusp has more.
_APART = np.array([3.2, 4.0, 4.2, 6.0])  # No other centre is so near that of an incisor … a molar.
# The network's mean belief in a crown's samples is over 0.9 on whole teeth, and about 0.75 on other lumps.
_BELIEVED, _BELIEF_SPREAD = 0.86, 0.015
_ASTRAY = 3.0  # A sample that points farther from every centre is on no crown.


@dataclass(frozen=True)
class Crown:
    """In the arch's anatomical frame, in mm."""

    samples: Oriented  # Evenly spread, in space order.
    area: float
    axes: Floats  # (3, 3) as rows: toward the midline along the arch, outward, and toward the bite.
    kinds: Floats  # (4,) how much it looks like an incisor, a canine, a premolar and a molar.
    upper: float  # The log odds that it is an upper tooth.
    is_tooth: float  # The chance that it is no lump of gum or plaster.
    at_rim: bool  # Whether the scan ends at its top half.

    @property
    def looks_molar(self) -> bool:
        return bool(self.kinds[-1] > 0.5)

    @property
    def centre(self) -> Floats:
        return self.samples.points.mean(axis=0)

    @property
    def local(self) -> Points:
        """Its samples along its own axes, from its centre."""
        return (self.samples.points - self.centre) @ self.axes.T

    @property
    def size(self) -> Floats:
        """Its length along the arch, and its width across."""
        return np.ptp(np.quantile(self.local[:, :2], [0.02, 0.98], axis=0), axis=0)


def bearing(points: Points) -> Floats:
    """The angle of (..., 3) points around the arch: 0 at the front, and positive toward +x."""
    return np.arctan2(points[..., 0], points[..., 1] - POLE[1])


class ArchLine:
    """A smooth line through (n, 3) crown centres, seen from the bite. A stray tooth barely bends it."""

    def __init__(self, centres: Points) -> None:
        design, weights = np.vander(bearing(centres), 5, increasing=True), np.ones(len(centres))
        reaches = lengths((centres - POLE)[:, :2])
        for _ in range(4):
            weighted = design.T * weights
            self.terms = np.linalg.solve(weighted @ design + np.diag([0, 0.1, 0.1, 1, 1]), weighted @ reaches)
            weights = 1 / (1 + ((design @ self.terms - reaches) / 1.5) ** 2)

    def at(self, angles: Floats) -> Points:
        reach = np.polynomial.polynomial.polyval(angles, self.terms)
        return POLE + np.column_stack([reach * np.sin(angles), reach * np.cos(angles), 0 * angles])

    def axes(self, points: Points) -> Floats:
        """(n, 3, 3) the axes of a `Crown` at each of (n, 3) points."""
        angles = bearing(points)
        along = normalised(self.at(angles + 0.1) - self.at(angles - 0.1))
        up = np.broadcast_to([0.0, 0.0, 1.0], along.shape)
        return np.stack([np.where(angles[:, None] > 0, -along, along), np.cross(up, along), up], axis=1)


def _peaks(votes: Points, kinds: Floats, fewest: float) -> Points:
    """The places where many of (n, 3) votes gather, strongest first."""
    from scipy.spatial import cKDTree

    support = cKDTree(votes).query_ball_point(votes, _AGREE, return_length=True)
    peaks = []
    while support[best := support.argmax()] >= fewest:
        peak = votes[best]
        for _ in range(3):
            near = lengths(votes - peak) < _AGREE
            peak = votes[near].mean(axis=0)
        peaks.append(peak)
        support[lengths(votes - peak) < _APART @ kinds[near].mean(axis=0)] = support[best] = 0
    return np.reshape(peaks, (-1, 3))


def find_crowns(arch: Mesh) -> list[Crown]:
    """The crowns of an arch in its anatomical frame, in mm, from the back at −x round to the back at +x."""
    from scipy.special import expit

    found = predict(arch)
    share, on_crown = arch.area / len(found.kinds), np.flatnonzero(found.kinds[:, 0] < 0.5)
    if share * len(on_crown) < _SMALLEST:
        return []
    votes, kinds = found.centres[on_crown], found.kinds[on_crown, 1:] / (1 - found.kinds[on_crown, :1])
    peaks = _peaks(votes, kinds, _SMALLEST / share)
    if not len(peaks):
        return []
    peaks = peaks[np.argsort(bearing(peaks))]
    owners = Tree(peaks).nearest(votes, within=_ASTRAY).index
    points = found.samples.points[on_crown]
    at_rim = ~Rims(arch).clear_of(points, np.zeros(len(points)))
    return [
        Crown(
            found.samples.at(on_crown[own]),
            float(share * own.sum()),
            axes,
            kinds[own].mean(axis=0),
            float(found.upper[on_crown[own]].mean()),
            float(expit((1 - found.kinds[on_crown[own], 0].mean() - _BELIEVED) / _BELIEF_SPREAD)),
            bool((at_rim[own] & (points[own, 2] > points[own, 2].mean())).any()),
        )
        for own, axes in zip(
            owners == np.arange(len(peaks))[:, None], ArchLine(peaks).axes(peaks), strict=True
        )
        if own.any()
    ]


def nearest_crowns(crowns: list[Crown], points: Points, within: float = np.inf) -> tuple[Indices, Floats]:
    """For each of (n, 3) points, the nearest crown and its distance; -1 and infinity beyond `within`."""
    if not crowns:
        return np.full(len(points), -1), np.full(len(points), np.inf)
    owners = np.repeat(np.arange(len(crowns)), [len(crown.samples.points) for crown in crowns])
    nearest = Tree(np.vstack([crown.samples.points for crown in crowns])).nearest(points, within=within)
    return np.append(owners, -1)[nearest.index], nearest.distance
