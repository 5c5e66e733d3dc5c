"""Points spread evenly over a surface, whatever the sizes of its faces."""

from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Points
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.mesh.mesh import Mesh

# Multiples of these two numbers fill the unit square evenly (the R2 sequence).
_PLASTIC_STEPS = np.array([0.7548776662466927, 0.5698402909980532])


@dataclass(frozen=True)
class Samples:
    """n positions on a mesh, each standing for the same area."""

    faces: Indices  # (n,)
    corners: Indices  # (n, 3) that face's vertices
    weights: Floats  # (n, 3) the barycentric weight of each corner

    def interpolate(self, values: Floats) -> Floats:
        """Values per vertex, at each sample. Given the vertices, these are the positions."""
        return np.einsum("nk,nk...->n...", self.weights, values.take(self.corners, axis=0))


def systematic(weights: Floats, count: int) -> Indices:
    """(count,) ascending indices, each as often as its share of (n,) weights asks, to within one."""
    total = np.cumsum(weights)
    return np.searchsorted(total, (np.arange(count) + 0.5) * (total[-1] / count))


def even_directions(count: int) -> Points:
    """(count, 3) unit vectors, spread evenly over the sphere as a Fibonacci lattice. None is a pole."""
    heights, turns = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * np.pi * (3 - np.sqrt(5))
    widths = np.sqrt(1 - heights**2)
    return np.column_stack([widths * np.cos(turns), widths * np.sin(turns), heights])


def sample_surface(mesh: Mesh, count: int) -> Samples:
    """Sample a mesh by area. Nothing is random, and the samples follow the mesh into any pose."""
    if not mesh.area > 0:
        raise DegenerateInput("The mesh has no area.")
    faces = systematic(mesh.face_areas, count)
    uv = (0.5 + np.arange(count)[:, None] * _PLASTIC_STEPS) % 1
    uv = np.where(uv[:, :1] + uv[:, 1:] > 1, 1 - uv, uv)
    return Samples(faces, mesh.faces[faces], np.column_stack([1 - uv[:, 0] - uv[:, 1], uv]))
