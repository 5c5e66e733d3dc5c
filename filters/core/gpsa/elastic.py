"""Laying the prototype on a specimen: Chamfer distance against elastic energy, from coarse to fine.

Each step is a Gauss-Newton step. It lets smooth parts slide freely, so that ridges, cusps and
edges, and any landmarks, decide where they go.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy import sparse

from shapefilters.core.arrays import Floats, Indices, Points
from shapefilters.core.backends.backend import Array, ElasticBackend, Operator, Patches
from shapefilters.core.backends.batches import Request
from shapefilters.core.backends.devices import backend_for
from shapefilters.core.backends.stacks import Stack, joined, stacked
from shapefilters.core.compute import cached, thread_map
from shapefilters.core.gpsa.features import Features, features_of, slide, strength_at, worth_of
from shapefilters.core.gpsa.lattice import Lattice
from shapefilters.core.gpsa.patches import patches_of, thinned
from shapefilters.core.gpsa.pull import pull
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.slivers import densified
from shapefilters.core.mesh.split import subdivided
from shapefilters.core.mesh.visibility import outer_faces
from shapefilters.core.search import Tree

NO_LANDMARKS = np.empty((0, 3))
_ELASTICITY = 0.1  # The weight of the elastic energy, where that of each direction's matches is 1.
_STEERING = 0.02  # That of each landmark. More hardly brings it nearer, and strains its surroundings.
_FINEST = 0.05  # The least spacing of patches whose features pull. Finer ones are individual, or noise.
_SOLVER_STEPS = 10  # The matches change before a more exact solution would pay.
_LONGEST_EDGE = 0.15  # In the unit of a stage. A coarser mesh has too few vertices to stand for its faces.
_PROBES = 0.12  # The spacing of the points that tell how far a target lies.
_TINY = 1e-200  # Keeps a specimen that is already in balance from dividing 0 by 0.


@dataclass(frozen=True)
class Stage:
    """A few steps at one resolution. Lengths are in units of `feature_size`."""

    nodes: float  # The spacing of the lattice,
    patches: float  # and of the patches that are matched.
    reach: float  # How far a push spreads.
    turn: float  # The distance that a radian between two normals counts as.
    steps: int


_COARSE = (
    Stage(0.2, 0.08, 2.0, 0.08, 3),
    Stage(0.2, 0.08, 0.6, 0.08, 4),
    Stage(0.2, 0.08, 0.3, 0.08, 4),
    Stage(0.1, 0.05, 0.25, 0.06, 4),
    Stage(0.1, 0.05, 0.12, 0.06, 4),
)
DRAFT = (*_COARSE[:3], Stage(0.1, 0.05, 0.15, 0.06, 3), Stage(0.06, 0.03, 0.05, 0.04, 2))
FULL = (*_COARSE, Stage(0.04, 0.02, 0.06, 0.04, 3), Stage(0.04, 0.02, 0.03, 0.04, 2))


def feature_size(mesh: Mesh) -> float:
    """The RMS radius of a compact shape, and less for a slender one, whose features are smaller."""
    return min(mesh.radius, np.sqrt(mesh.area / (4 * np.pi)))


def _interpolation(mesh: Mesh, points: Points) -> sparse.csr_array:
    """From a mesh's vertices to the places on it that are nearest to some points."""
    nearest = Tree(mesh).nearest(points)
    entries = nearest.weights.ravel(), nearest.corners.ravel(), 3 * np.arange(len(points) + 1)
    return sparse.csr_array(entries, shape=(len(points), len(mesh.vertices)))


class _Target(NamedTuple):
    """A specimen at one spacing, on the host."""

    patches: Patches
    features: Features
    strength: float  # Of their pull.
    goals: Points  # Of the anchors; NaN for none.


class _LatticeSolver:
    """What the steps at one spacing of nodes and patches share among all specimens."""

    def __init__(
        self, stages: list[Stage], mesh: Mesh, matched: tuple[Mesh, Indices], anchors: Points, size: float,
        backend: ElasticBackend,
    ) -> None:  # fmt: skip
        self.stages, self.size, self.backend, self.spacing = stages, size, backend, stages[0].patches * size
        lattice = Lattice(mesh, stages[0].nodes * size)
        seeds, self.patches, means = patches_of(matched[0], self.spacing)
        self.chosen = matched[1][seeds]
        self.featured, self.own_means = stages[0].patches >= _FINEST, means
        if len(anchors):
            self.anchored = Tree(self.patches.points).nearest(np.nan_to_num(anchors)).index
            self.to_anchors = backend.operator(_interpolation(mesh, np.nan_to_num(anchors)))
        self.nodes, rows = len(lattice.nodes), lattice.blend[self.chosen]
        self.to_vertices, self.to_patches = backend.operator(lattice.blend), backend.operator(rows)
        self.to_nodes = backend.operator(rows.T.tocsr())
        self.resistances = [lattice.resistance(stage.reach * size, backend) for stage in stages]
        self.smoothers = [lattice.smoother(stage.reach * size, backend) for stage in stages]

    @cached
    def features(self) -> tuple[Features, Floats]:
        """The mesh's own, and the factors that they and a target's are given."""
        features = features_of(self.patches, self.own_means, self.spacing)
        worth = worth_of(features, self.patches.weights, self.spacing)
        return features.times(worth), worth

    def _balance(self, k: int, nodes: Stack, shift: Array, stiffness: Array, force: Array) -> None:
        """Shift the nodes until they balance the pull, by conjugate gradients with smoothed directions."""
        backend, resist, smooth = self.backend, self.resistances[k], self.smoothers[k]

        def scaled(factors: Array, values: Array) -> Array:
            return (factors[:, None] * values.reshape(nodes.cases, -1)).reshape(-1, 3)

        residual = self.to_nodes(force) - _ELASTICITY * resist(shift)
        direction, before = 0 * shift, np.inf
        for _ in range(_SOLVER_STEPS):
            smoothed = smooth(residual)
            now = backend.dots(residual, smoothed, nodes)
            direction, before = smoothed + scaled(now / before, direction), now + _TINY
            response = self.to_nodes(backend.stretch(stiffness, self.to_patches(direction)))
            response += _ELASTICITY * resist(direction)
            length = now / backend.xp.maximum(backend.dots(direction, response, nodes), 1e-12 * before)
            shift += scaled(length, direction)
            residual -= scaled(length, response)

    def _steering(self, goals: Points, rows: Stack) -> Callable[[Array, Array, Array], None]:
        """A function of (points, stiffness, force) that adds a spring from each anchor to its goal."""
        backend, given = self.backend, np.isfinite(goals)
        weights, ends = backend.array(_STEERING * given), backend.array(np.where(given, goals, 0.0))
        at, identity = rows.indices([self.anchored] * rows.cases), backend.array(np.eye(3))
        firmness = backend.scatter(weights, at, rows.total)[:, :, None] * identity

        def steer(points: Array, stiffness: Array, force: Array) -> None:
            stiffness += firmness
            force += backend.scatter(weights * (ends - self.to_anchors(points)), at, rows.total)

        return steer

    def target(self, mesh: Mesh, strength: float, goals: Points) -> _Target:
        _, patches, means = patches_of(mesh, self.spacing)
        if not (strength and self.featured):
            count = len(patches.points)
            return _Target(patches, Features(np.zeros((count, 5)), np.zeros((count, 5, 3))), 0.0, goals)
        return _Target(
            patches, features_of(patches, means, self.spacing).times(self.features[1]), strength, goals
        )

    def fit(self, points: Array, rows: Stack, normals: Operator, targets: Sequence[_Target]) -> None:
        """Deform the vertices of a batch in place. They are at rest as each stage finds them."""
        backend, nodes = self.backend, Stack([self.nodes] * rows.cases, self.backend)
        patches, features, strengths, goals = zip(*targets, strict=True)
        own, target = stacked(backend, [self.patches] * rows.cases), stacked(backend, patches)
        chosen, found = rows.indices([self.chosen] * rows.cases), target.rows.firsts(own.rows)
        returns = own.rows.firsts(target.rows)
        steer = self._steering(np.vstack(goals), own.rows) if np.isfinite(goals).any() else None
        if any(strengths):
            pulls = backend.array(np.repeat(strengths, own.rows.sizes))
            ours, theirs = (
                Features(*(joined(backend, column) for column in zip(*parts, strict=True)))
                for parts in ([self.features[0]] * rows.cases, features)
            )
        for k, stage in enumerate(self.stages):
            rest, shift = points + 0.0, backend.array(np.zeros((nodes.total, 3)))
            for _ in range(stage.steps):
                source = own._replace(
                    points=backend.take(points, chosen), normals=backend.take(normals(points), chosen)
                )
                turn = stage.turn * self.size
                stiffness, force = pull(backend, source, target, self.spacing, turn, found, returns)
                if any(strengths):
                    firmer, along = slide(source, ours, target, theirs, found, self.spacing, pulls)
                    stiffness, force = stiffness + firmer, force + along
                if steer:
                    steer(points, stiffness, force)
                self._balance(k, nodes, shift, stiffness, force)
                points[:] = rest + self.to_vertices(shift)


class Elastic:
    """An oriented manifold, prepared to be laid on others that lie with it. Threads can share it.

    With `outside`, only its outer faces are matched, and the others move along. `anchors` are (k, 3) points
    on it that a request may steer.
    """

    def __init__(
        self, mesh: Mesh, stages: Sequence[Stage] = FULL, device: str = "cpu", *, outside: bool = False,
        anchors: Points = NO_LANDMARKS,
    ) -> None:  # fmt: skip
        self.count, self.size, self.backend = len(mesh.vertices), feature_size(mesh), backend_for(device)
        self.mesh = fine = subdivided(mesh, _LONGEST_EDGE * self.size)
        self.normals, self.anchors = self.backend.normals(fine), anchors
        matched = fine.submesh(outer_faces(fine)) if outside else (fine, np.arange(len(fine.vertices)))
        self.matched = np.isin(np.arange(self.count), matched[1])  # Of the mesh's own vertices.
        self.tree = Tree(matched[0])
        groups = [list(group) for _, group in groupby(stages, lambda stage: (stage.nodes, stage.patches))]
        self.solvers = thread_map(
            lambda group: _LatticeSolver(group, fine, matched, anchors, self.size, self.backend), groups
        )

    def request(self, target: Mesh, landmarks: Points | None = None) -> Request:
        """Ask for the mesh's vertices close to the target. Over its holes they follow their surroundings.

        Each anchor is drawn to its row of the (k, 3) `landmarks`, unless either is NaN.
        """
        target = densified(target, _LONGEST_EDGE * self.size)
        goals = 0 * self.anchors + (np.nan if landmarks is None else landmarks)
        probes = target.vertices[thinned(target, _PROBES * self.size)[0]]
        strength = strength_at(float(np.median(self.tree.nearest(probes).distance)) / self.size)
        return Request(self._answer, [solver.target(target, strength, goals) for solver in self.solvers])

    def _answer(self, targets: list[list[_Target]]) -> list[Points]:
        sizes = [len(self.mesh.vertices) + len(levels[-1].patches.points) for levels in targets]
        return self.backend.in_batches(self._fit, targets, sizes)

    def _fit(self, targets: Sequence[list[_Target]]) -> list[Points]:
        rows = Stack([len(self.mesh.vertices)] * len(targets), self.backend)
        points = joined(self.backend, [self.mesh.vertices] * len(targets))
        for solver, level in zip(self.solvers, zip(*targets, strict=True), strict=True):
            solver.fit(points, rows, self.normals, level)
        return [vertices[: self.count] for vertices in rows.split(points)]
