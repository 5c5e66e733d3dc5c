"""Laying the prototype on a specimen: Chamfer distance against elastic energy, from coarse to fine.

Each step is a Gauss-Newton step. It lets smooth parts slide freely, so that ridges, cusps and
edges decide where they go.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from shapefilters.core.arrays import Points
from shapefilters.core.backends.backend import Array, ElasticBackend, Operator, Patches
from shapefilters.core.backends.batches import Request
from shapefilters.core.backends.devices import backend_for
from shapefilters.core.backends.stacks import Stack, joined, stacked
from shapefilters.core.compute import thread_map
from shapefilters.core.gpsa.lattice import Lattice
from shapefilters.core.gpsa.patches import patches_of
from shapefilters.core.gpsa.pull import pull
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.split import subdivided

_ELASTICITY = 0.1  # The weight of the elastic energy, where that of each direction's matches is 1.
_SOLVER_STEPS = 5  # The matches change before a more exact solution would pay.
_LONGEST_EDGE = 0.15  # In the unit of a stage. A coarser mesh has too few vertices to stand for its faces.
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
    Stage(0.2, 0.08, 0.6, 0.08, 3),
    Stage(0.1, 0.05, 0.25, 0.06, 3),
    Stage(0.1, 0.05, 0.12, 0.06, 2),
)
DRAFT = (*_COARSE[1:], Stage(0.06, 0.03, 0.05, 0.04, 3))
FULL = (*_COARSE, Stage(0.04, 0.02, 0.06, 0.04, 3), Stage(0.04, 0.02, 0.03, 0.04, 2))


def feature_size(mesh: Mesh) -> float:
    """The RMS radius of a compact shape, and less for a slender one, whose features are smaller."""
    return min(mesh.radius, np.sqrt(mesh.area / (4 * np.pi)))


class _LatticeSolver:
    """What the steps at one spacing of nodes and patches share among all specimens."""

    def __init__(self, stages: list[Stage], mesh: Mesh, size: float, backend: ElasticBackend) -> None:
        self.stages, self.size, self.backend, self.spacing = stages, size, backend, stages[0].patches * size
        lattice = Lattice(mesh, stages[0].nodes * size)
        self.chosen, self.patches = patches_of(mesh, self.spacing)
        self.nodes, rows = len(lattice.nodes), lattice.blend[self.chosen]
        self.to_vertices, self.to_patches = backend.operator(lattice.blend), backend.operator(rows)
        self.to_nodes = backend.operator(rows.T.tocsr())
        self.resistances = [lattice.resistance(stage.reach * size, backend) for stage in stages]
        self.smoothers = [lattice.smoother(stage.reach * size, backend) for stage in stages]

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

    def fit(self, points: Array, rows: Stack, normals: Operator, targets: Sequence[Patches]) -> None:
        """Deform the vertices of a batch in place. They are at rest as each stage finds them."""
        backend, nodes = self.backend, Stack([self.nodes] * rows.cases, self.backend)
        own, target = stacked(backend, [self.patches] * rows.cases), stacked(backend, targets)
        chosen, found = rows.indices([self.chosen] * rows.cases), target.rows.firsts(own.rows)
        returns = own.rows.firsts(target.rows)
        for k, stage in enumerate(self.stages):
            rest, shift = points + 0.0, backend.array(np.zeros((nodes.total, 3)))
            for _ in range(stage.steps):
                source = own._replace(
                    points=backend.take(points, chosen), normals=backend.take(normals(points), chosen)
                )
                springs = pull(backend, source, target, self.spacing, stage.turn * self.size, found, returns)
                self._balance(k, nodes, shift, *springs)
                points[:] = rest + self.to_vertices(shift)


class Elastic:
    """An oriented manifold, prepared to be laid on others that lie with it. Threads can share it."""

    def __init__(self, mesh: Mesh, stages: Sequence[Stage] = FULL, device: str = "cpu") -> None:
        self.count, self.size, self.backend = len(mesh.vertices), feature_size(mesh), backend_for(device)
        self.mesh = fine = subdivided(mesh, _LONGEST_EDGE * self.size)
        self.normals = self.backend.normals(fine)
        groups = [list(group) for _, group in groupby(stages, lambda stage: (stage.nodes, stage.patches))]
        self.solvers = thread_map(lambda group: _LatticeSolver(group, fine, self.size, self.backend), groups)

    def request(self, target: Mesh) -> Request:
        """Ask for the mesh's vertices close to the target. Over its holes they follow their surroundings."""
        target = subdivided(target, _LONGEST_EDGE * self.size)
        return Request(self._answer, [patches_of(target, solver.spacing)[1] for solver in self.solvers])

    def _answer(self, targets: list[list[Patches]]) -> list[Points]:
        sizes = [len(self.mesh.vertices) + len(patches[-1].points) for patches in targets]
        return self.backend.in_batches(self._fit, targets, sizes)

    def _fit(self, targets: Sequence[list[Patches]]) -> list[Points]:
        rows = Stack([len(self.mesh.vertices)] * len(targets), self.backend)
        points = joined(self.backend, [self.mesh.vertices] * len(targets))
        for solver, patches in zip(self.solvers, zip(*targets, strict=True), strict=True):
            solver.fit(points, rows, self.normals, patches)
        return [vertices[: self.count] for vertices in rows.split(points)]
