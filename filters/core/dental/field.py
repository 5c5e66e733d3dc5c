"""The smooth deformation that lays one arch on another, and so tells which points correspond.

It is the sum of an affine map, a second one of opposite sign on the two sides of the suture, and
blended displacements of nodes, with a Gaussian prior on all but the first. Crowns that were followed as
rigid bodies hold it in place, and keep their own motion.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve

from shapefilters.core.arrays import Floats, Indices, Mask, Matrix, Points, dots, normalised
from shapefilters.core.compute import thread_map
from shapefilters.core.dental.crowns import Crown, nearest_crowns
from shapefilters.core.dental.following import evenly, misfits
from shapefilters.core.dental.rims import Rims
from shapefilters.core.icp.pairs import Pairs, pair_one_way
from shapefilters.core.icp.robust import robust_weights
from shapefilters.core.icp.surface import Oriented, Surface
from shapefilters.core.search import Tree
from shapefilters.core.transform import compose, scale_of, transform

_NODES = 112
_BLEND = 4.2  # The width of a node's influence.
_WAVE = 9.0  # The distance over which nodes move together,
_RIPPLE = 0.05  # and the variance that is each one's own.
_SUTURE = 1.5  # Its half width.
_ARM = 25.0  # Positions are divided by this, so that all unknowns are displacements of like size.
_CORRELATED = 4.0  # Neighbouring samples err together: so many count as one.
_FEW = 2500  # Samples in all but the last step.
_STEPS = 8
# The robust width starts at so many times what the affine map leaves, and narrows at this rate, so
# that no part is given up before the field could reach it.
_FIRST_WIDTH, _NARROWING = 10.0, 0.62
_AMPLITUDE = 4.0  # The field's expected size, against what the affine map leaves.
# It starts at this share of that size, and grows at this rate, so that large parts settle first.
_STIFF, _SOFTEN = 0.05, 2.2
# Another start wins if its mean distance, capped at the second, is this much less, and not by rounding.
_CLEARLY, _FAR, _ROUNDING = 0.85, 0.5, 0.005
# If the affine map leaves at most this many times what the field does, the field is held to a trace.
_ONLY_NOISE, _NEGLIGIBLE = 1.25, 0.01
_MATCHED = 0.05  # The weight from which a sample counts as lying on both scans.
_BRIDGED = 3.0  # The field is trusted this far from a match, as over a tooth that was shed.
_ANCHORS, _HOLD = 24, 1.0  # Points on each followed crown, and the weight of each against a sample's.
_ON_CROWN = 0.7  # A sample this near a crown's own is on that crown.
_ALONE, _TRACE = (
    1.3,
    0.01,
)  # A crown has moved by itself if it then fits so many times better, and so much more.
REGIONS = 24


class Body(NamedTuple):
    """A crown that was followed."""

    crown: Crown
    motion: Matrix


@dataclass(frozen=True)
class Field:
    start: Matrix
    nodes: Points
    coefficients: Floats  # (8 + nodes, 3)

    def basis(self, points: Points) -> Floats:
        from scipy.spatial.distance import cdist

        affine = np.column_stack([np.ones(len(points)), (points - self.nodes.mean(axis=0)) / _ARM])
        squares = cdist(points, self.nodes, "sqeuclidean")
        blend = np.exp(np.maximum((squares.min(axis=1, keepdims=True) - squares) / (2 * _BLEND**2), -30))
        blend /= blend.sum(axis=1, keepdims=True)
        return np.hstack([affine, affine * np.tanh(points[:, :1] / _SUTURE), blend])

    def __call__(self, points: Points) -> Points:
        return transform(self.start, points) + self.basis(points) @ self.coefficients

    def turn(self, normals: Points) -> Points:
        """Normals follow the affine start alone."""
        return normalised(normals @ np.linalg.inv(self.start[:3, :3]))

    def carry(self, samples: Oriented) -> Oriented:
        return Oriented(self(samples.points), self.turn(samples.normals))


@dataclass(frozen=True)
class Correspondence:
    """Points that both scans show, and where each has gone."""

    field: Field
    affine: bool  # Whether the change is affine, to within the scans' noise.
    points: Points
    normals: Points
    moved: Points
    on_crown: Mask  # Those that went with a rigid crown.
    share: float  # Their part of the area that either scan shows.
    regions: Indices
    moved_without: Floats  # (regions, n, 3) where they would go if one region's matches were left out.


def _stiffness(nodes: Points) -> Floats:
    """The prior's inverse covariance, for displacements of unit size."""
    from scipy.spatial.distance import cdist

    covariance = np.exp(-cdist(nodes, nodes, "sqeuclidean") / (2 * _WAVE**2)) + _RIPPLE * np.eye(len(nodes))
    return np.kron(np.eye(3), block_diag(np.zeros((4, 4)), np.eye(4), np.linalg.inv(covariance)))


def _typical_residual(pairs: Pairs) -> float:
    return float(np.sqrt(np.average(pairs.residuals**2, weights=robust_weights(pairs)))) + 1e-6


class _Fitter:
    """Gauss-Newton steps on a field's coefficients, from one set of samples."""

    def __init__(self, field: Field, samples: Oriented, reference: Surface, bodies: list[Body]) -> None:
        self.basis, self.stiffness = field.basis(samples.points), _stiffness(field.nodes)
        self.target, self.rims = reference.exact, Rims(reference.mesh)
        self.placed = transform(field.start, samples.points)
        self.normals = field.turn(samples.normals)
        self.held: Floats = np.zeros(
            (len(self.stiffness), len(self.stiffness) + 1)
        )  # The anchors' equations.
        self.pull = 0.0  # How far the affine start leaves them from their crowns, as an RMS.
        if bodies:
            anchors = evenly([crown.samples for crown, _ in bodies], _ANCHORS).points
            goals = np.vstack(
                [transform(body.motion, own) for body, own in zip(bodies, anchors, strict=True)]
            )
            basis, ways = field.basis(np.vstack(anchors)), goals - transform(field.start, np.vstack(anchors))
            self.held = _HOLD * np.column_stack(
                [np.kron(np.eye(3), basis.T @ basis), (ways.T @ basis).ravel()]
            )
            self.pull = float(np.sqrt(np.mean(ways**2)))

    def moved(self, coefficients: Floats) -> Points:
        return self.placed + self.basis @ coefficients

    def pairs(self, coefficients: Floats) -> Pairs:
        moved = self.moved(coefficients)
        pairs = pair_one_way(Oriented(moved, self.normals), self.target)
        pairs.covered[0] *= self.rims.clear_of(moved, pairs.distances[0])
        return pairs

    def equations(self, coefficients: Floats, pairs: Pairs, weights: Floats, rows: Mask) -> Floats:
        """[JᵀJ | Jᵀb] for the new coefficients, from some of the samples."""
        root, basis, count = np.sqrt(weights[rows]), self.basis[rows], len(coefficients)
        normals = pairs.normals[0, rows] * root[:, None]
        design = np.empty((len(root), 3 * count + 1))
        for axis in range(3):
            np.multiply(basis, normals[:, [axis]], out=design[:, axis * count : (axis + 1) * count])
        design[:, -1] = root * pairs.residuals[0, rows] + dots(normals, basis @ coefficients)
        return (design.T @ design)[:-1]

    def solve(self, equations: Floats, noise: float, left: float) -> Floats:
        equations = equations + self.held
        prior = self.stiffness * _CORRELATED * (noise / (_AMPLITUDE * left)) ** 2
        factor = cho_factor(equations[:, :-1] + prior, overwrite_a=True, check_finite=False)
        return cho_solve(factor, equations[:, -1], check_finite=False).reshape(3, -1).T


class _Draft(NamedTuple):
    field: Field
    left: float  # The typical residual of the affine start,
    noise: float  # and of the field.
    misfit: float


def _draft(source: Surface, reference: Surface, bodies: list[Body], start: Matrix) -> _Draft:
    """Fit the field on a few samples."""
    nodes = source.samples.spread(_NODES).points
    coefficients: Floats = np.zeros((8 + len(nodes), 3))
    fitter = _Fitter(Field(start, nodes, coefficients), source.samples.spread(_FEW), reference, bodies)
    for step in range(_STEPS):
        pairs = fitter.pairs(coefficients)
        noise = _typical_residual(pairs)
        if not step:
            left = noise
            size = max(left, fitter.pull)
        (weights,) = robust_weights(pairs, _FIRST_WIDTH * size * _NARROWING**step)
        equations = fitter.equations(coefficients, pairs, weights, weights > 0)
        coefficients = fitter.solve(equations, noise, size * min(_STIFF * _SOFTEN**step, 1))
    # What lies beyond the reference's end must not count, or squeezing a longer scan into it would pay.
    misfit = np.average(np.minimum(pairs.distances, _FAR), weights=pairs.covered + 1e-9)
    return _Draft(Field(start, nodes, coefficients), left, noise, float(misfit))


def _widening(source: Points, reference: Points) -> Matrix:
    """The stretch between two anatomical frames, from the teeth as far back as both scans reach."""
    teeth = [points[points[:, 2] >= np.median(points[:, 2])] for points in (source, reference)]
    back = max(points[:, 1].min() for points in teeth)
    shared = [points[points[:, 1] >= min(back, np.median(points[:, 1]))] for points in teeth]
    first, second = (np.abs(points[:, 0]).mean() for points in shared)
    return compose(np.diag([second / first, 1, 1]))


def _moved_alone(bodies: list[Body], affine: Matrix, reference: Surface) -> bool:
    """Whether any crown fits clearly better under its own motion than under the affine map."""
    if not bodies:
        return False
    samples, motions = (
        evenly([body.crown.samples for body in bodies], 100),
        np.array([b.motion for b in bodies]),
    )
    own, shared = (
        misfits(samples, poses, reference) for poses in (motions, np.tile(affine, (len(bodies), 1, 1)))
    )
    return bool((shared > _ALONE * own + _TRACE).any())


def _best_draft(
    source: Surface, reference: Surface, start: Matrix, bodies: list[Body]
) -> tuple[_Draft, bool]:
    """The field's draft, and whether the affine start leaves nothing but noise.

    With no crowns to hold it, that start may have slid onto the next cusp or tooth, above all if one scan
    ends before the other. So a plain widening is then tried too, with the front teeth on each other.
    """
    starts = [start] if bodies else [start, _widening(source.samples.points, reference.samples.points)]
    draft, *others = thread_map(partial(_draft, source, reference, bodies), starts)
    if others and others[0].misfit < _CLEARLY * draft.misfit - _ROUNDING:
        return others[0], False
    return draft, draft.left < _ONLY_NOISE * draft.noise and not _moved_alone(bodies, start, reference)


def find_correspondence(
    source: Surface, reference: Surface, start: Matrix, bodies: list[Body]
) -> Correspondence:
    """Deform the source onto the reference, from an affine start. Both are in their anatomical frames."""
    (field, left, noise, _), affine = _best_draft(source, reference, start, bodies)
    coefficients = field.coefficients
    if affine:
        coefficients, left, bodies = np.zeros_like(coefficients), _NEGLIGIBLE * left, []

    samples, fitter = source.samples, _Fitter(field, source.samples, reference, bodies)
    pairs, left = fitter.pairs(coefficients), max(left, fitter.pull)
    (weights,) = robust_weights(pairs)
    owners, _ = nearest_crowns([body.crown for body in bodies], samples.points, _ON_CROWN)
    matched = (weights > _MATCHED) | (owners >= 0)
    shared = Tree(samples.points[matched]).nearest(samples.points, within=_BRIDGED).index >= 0
    points = samples.points[shared]
    regions = Tree(points[np.arange(REGIONS) * len(points) // REGIONS]).nearest(samples.points).index
    parts = thread_map(
        partial(fitter.equations, coefficients, pairs, weights), regions == np.arange(REGIONS)[:, None]
    )
    whole = sum(parts[1:], parts[0])
    solutions = thread_map(lambda part: fitter.solve(whole - part, noise, left), [0 * whole, *parts])
    moved = np.stack([fitter.moved(solution)[shared] for solution in solutions])
    for number, body in enumerate(bodies):
        moved[:, owners[shared] == number] = transform(body.motion, points[owners[shared] == number])
    area = shared.mean() * source.mesh.area
    return Correspondence(
        field=replace(field, coefficients=solutions[0]),
        affine=affine,
        points=points,
        normals=samples.normals[shared],
        moved=moved[0],
        on_crown=owners[shared] >= 0,
        share=area / (source.mesh.area + max(reference.mesh.area / scale_of(start) ** 2 - area, 0)),
        regions=regions[shared],
        moved_without=moved[1:],
    )
