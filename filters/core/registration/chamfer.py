"""The published loss: the Chamfer distance between the vertices, plus α times that of each pair of ends."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from shapefilters.core.arrays import Floats, Indices, Points
from shapefilters.core.backends.backend import Array, ChamferBackend
from shapefilters.core.backends.stacks import Stack, joined
from shapefilters.core.search import Tree

_APART = 1e3  # Each term's points are set this far from the others', so that one search serves all terms.


class Terms(NamedTuple):
    """The points of one surface in all the terms of the loss."""

    members: Indices  # Their vertices.
    shifts: Points
    weights: Floats  # (n, 3)

    @classmethod
    def of(cls, points: Points, ends: Sequence[Indices], end_weight: float) -> "Terms":
        parts = [Tree(points).order, *ends]
        sizes = np.array([len(part) for part in parts])
        term = np.repeat(np.arange(len(parts)), sizes)[:, None]
        weights = np.where(term, end_weight, 1.0) / sizes[term]
        return cls(np.concatenate(parts), term * [_APART, 0, 0], weights * np.ones(3))


class Loss:
    """The paper's equation 7 for each target of a batch, as a function of the source's vertices."""

    def __init__(
        self, start: Array, own: Terms, targets: Sequence[tuple[Points, Terms]], backend: ChamferBackend
    ) -> None:
        self.backend, cases, size = backend, len(targets), len(own.members)
        count = len(start) // cases
        self.rows = Stack([size] * cases, backend)
        self.members = Stack([count] * cases, backend).indices([own.members] * cases)
        self.shifts, self.weights = (joined(backend, [values] * cases) for values in own[1:])
        entries = np.full(size, 2.0), (own.members, np.arange(size))
        self.to_vertices = backend.operator(sparse.csr_array(entries, shape=(count, size)))

        self.goal_rows = Stack([len(terms.members) for _, terms in targets], backend)
        self.goals = joined(backend, [points[terms.members] + terms.shifts for points, terms in targets])
        self.goal_weights = joined(backend, [terms.weights for _, terms in targets])
        self.to_goals = backend.searcher(self.goals, self.goal_rows, self.rows)
        self.to_points = backend.searcher(start[self.members] + self.shifts, self.rows, self.goal_rows)

    def __call__(self, vertices: Array) -> tuple[Array, Array]:
        """Each case's loss, and the gradient."""
        backend = self.backend
        points = backend.take(vertices, self.members) + self.shifts
        forward, backward = self.to_goals(points, self.goals), self.to_points(self.goals, points)
        there, back = points - backend.take(self.goals, forward), backend.take(points, backward) - self.goals
        pushes, pulls = self.weights * there, self.goal_weights * back
        gradient = self.to_vertices(pushes + backend.scatter(pulls, backward, len(points)))
        return backend.dots(pushes, there, self.rows) + backend.dots(pulls, back, self.goal_rows), gradient
