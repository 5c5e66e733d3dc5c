"""The smooth deformation that lays one arch on another, and so tells which points correspond.

It is the sum of an affine map, a second one of opposite sign on the two sides of the suture, and
blended displacements of nodes, with a Gaussian prior on all but the first. Crowns that were followed as
rigid bodies hold it in place, and keep their own motion.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve

from shapefilters.core.arrays import Floats, Mask, Matrix, Points, dots, normalised
from shapefilters.core.dental.crowns import Crown
from shapefilters.core.dental.following import evenly
from shapefilters.core.dental.rims import Rims
from shapefilters.core.icp.pairs import Pairs, pair_one_way
from shapefilters.core.icp.robust import robust_weights
from shapefilters.core.icp.surface import Oriented, Surface
from shapefilters.core.transform import transform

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
_FAR = 0.5  # mm. In a draft's misfit, larger distances all count alike.
_ANCHORS, _HOLD = 24, 1.0  # Points on each followed crown, and the weight of each against a sample's.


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


def _stiffness(nodes: Points) -> Floats:
    """The prior's inverse covariance, for displacements of unit size."""
    from scipy.spatial.distance import cdist

    covariance = np.exp(-cdist(nodes, nodes, "sqeuclidean") / (2 * _WAVE**2)) + _RIPPLE * np.eye(len(nodes))
    return np.kron(np.eye(3), block_diag(np.zeros((4, 4)), np.eye(4), np.linalg.inv(covariance)))


def _typical_residual(pairs: Pairs) -> float:
    return float(np.sqrt(np.average(pairs.residuals**2, weights=robust_weights(pairs)))) + 1e-6


class FieldFitter:
    """Gauss-Newton steps on a field's coefficients, from one set of samples."""

    def __init__(self, field: Field, samples: Oriented, reference: Surface, bodies: list[Body]) -> None:
        self.basis, self.stiffness = field.basis(samples.points), _stiffness(field.nodes)
        self.target, self.rims = reference.exact, Rims(reference.mesh)
        self.placed = transform(field.start, samples.points)
        self.normals = field.turn(samples.normals)
        unknowns = len(self.stiffness)
        self.held: Floats = np.zeros((unknowns, unknowns + 1))  # The anchors' equations.
        self.pull = 0.0  # How far the affine start leaves them from their crowns, as an RMS.
        if bodies:
            anchors = evenly([crown.samples for crown, _ in bodies], _ANCHORS).points
            goals = np.vstack(
                [transform(body.motion, own) for body, own in zip(bodies, anchors, strict=True)]
            )
            points = anchors.reshape(-1, 3)
            basis, shifts = field.basis(points), goals - transform(field.start, points)
            self.held = _HOLD * np.column_stack(
                [np.kron(np.eye(3), basis.T @ basis), (shifts.T @ basis).ravel()]
            )
            self.pull = float(np.sqrt(np.mean(shifts**2)))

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


class Draft(NamedTuple):
    field: Field
    left: float  # The typical residual of the affine start,
    noise: float  # and of the field.
    misfit: float


def draft_field(source: Surface, reference: Surface, bodies: list[Body], start: Matrix) -> Draft:
    """Fit the field on a few samples."""
    nodes = source.samples.spread(_NODES).points
    coefficients: Floats = np.zeros((8 + len(nodes), 3))
    fitter = FieldFitter(Field(start, nodes, coefficients), source.samples.spread(_FEW), reference, bodies)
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
    return Draft(Field(start, nodes, coefficients), left, noise, float(misfit))
