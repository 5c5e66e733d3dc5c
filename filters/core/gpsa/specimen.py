"""A specimen at a standard size and place."""

from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Floats, Matrix, Points, dots
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.repair import repair
from shapefilters.core.transform import compose, is_reflection, transform

MIRROR = compose(np.diag([-1.0, 1.0, 1.0]))
_THREAD = 1e-3  # A width, in radii, far below that of any bone.


def placed(mesh: Mesh, matrix: Matrix) -> Mesh:
    """A moved copy that still faces outward. What is computed on it does not stay with the original."""
    moved = mesh.with_vertices(transform(matrix, mesh.vertices))
    return moved.flipped() if is_reflection(matrix) else moved


@dataclass(frozen=True, eq=False)
class Specimen:
    """A repaired surface with its centroid at the origin and an RMS radius of 1."""

    mesh: Mesh
    standardising: Matrix  # From the mesh as it was given.
    size: float  # The area-weighted RMS radius that it had.
    outline: Floats  # A few measures of its shape that no pose changes.
    landmarks: Points | None

    @classmethod
    def of(cls, mesh: Mesh, landmarks: Points | None = None, *, mirrored: bool = False) -> "Specimen":
        if not len(mesh.faces):
            raise DegenerateInput("It is a point cloud: reconstruct its surface first.")
        mesh = repair(Mesh(mesh.vertices, mesh.faces))
        if not mesh.area > 0:
            raise DegenerateInput("The mesh has no area.")
        matrix = compose(np.eye(3) / mesh.radius, -mesh.centroid / mesh.radius)
        matrix = MIRROR @ matrix if mirrored else matrix
        points = transform(matrix, mesh.vertices)
        spreads = np.sqrt(np.linalg.eigvalsh((points.T * mesh.weights) @ points).clip(0))
        if not spreads[1] > _THREAD:
            raise DegenerateInput("The surface lies along one line, which leaves its rotation open.")
        radii = np.sqrt(dots(points, points))
        outline = np.r_[spreads, mesh.weights @ radii, np.sqrt(mesh.area / (4 * np.pi)) / mesh.radius]
        standard = Mesh(points, mesh.faces[:, ::-1] if mirrored else mesh.faces)
        return cls(
            standard,
            matrix,
            mesh.radius,
            outline,
            None if landmarks is None else transform(matrix, landmarks),
        )
