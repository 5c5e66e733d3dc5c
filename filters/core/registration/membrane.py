"""One level of the source as an elastic membrane: how it smooths a pull, and keeps its vertices spaced."""

import numpy as np

from shapefilters.core.arrays import dots
from shapefilters.core.backends.backend import Array, FlowBackend, Operator, RestShape
from shapefilters.core.registration.levels import Level
from shapefilters.core.registration.operators import neighbour_average, smoothing_system

_LEAST_AREA = 0.02  # Added to the area of each face at rest, as a share of the mean.


class Membrane:
    """Its operators take the (cases · n, 3) positions of a batch. Threads can share it."""

    def __init__(self, level: Level, backend: FlowBackend) -> None:
        self.level, self.backend = level, backend
        mesh, average = level.mesh, neighbour_average(level.mesh)
        bias = average @ mesh.vertices - mesh.vertices
        bias -= mesh.vertex_normals * dots(bias, mesh.vertex_normals)[:, None]
        areas = mesh.face_areas + _LEAST_AREA * mesh.face_areas.mean()
        self.rest = RestShape(mesh.faces, areas, average, bias)
        self.average, self.normals = backend.operator(average), backend.normals(mesh)
        self._relax = backend.relaxer(self.rest)

    def relax(self, points: Array, guides: Array, rates: Array, firmness: float) -> None:
        """One sweep, in place, that slides each vertex toward its old place among its neighbours."""
        self._relax(points, self.average(points), guides, rates, firmness)

    def smoother(self, stiffness: float, weights: np.ndarray) -> Operator:
        """(W + γL)⁻¹ · W, for (n,) weights."""
        if not stiffness:
            return lambda pull: pull
        mesh = self.level.mesh
        solve = self.backend.solver(smoothing_system(mesh, stiffness, weights), mesh.vertices)
        weighted = self.backend.array(np.repeat(weights, 3))
        return lambda pull: solve((weighted * pull.reshape(-1, len(weighted))).reshape(-1, 3))
