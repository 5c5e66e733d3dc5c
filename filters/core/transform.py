"""4×4 matrices."""

import numpy as np

from shapefilters.core.arrays import Floats, Matrix, Points, as_floats
from shapefilters.core.compute import kernel


def compose(linear: Floats, translation: Floats | float = 0.0) -> Matrix:
    """The matrix of x ↦ linear · x + translation, for a (3, 3) and a (3,) array."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = linear, translation
    return matrix


def resizing(factor: float) -> Matrix:
    """The matrix that scales about the origin."""
    return compose(factor * np.eye(3))


@kernel
def _move(matrix: Matrix, points: Points, moved: Points) -> None:
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        for axis in range(3):
            moved[i, axis] = matrix[axis, 0] * x + matrix[axis, 1] * y + matrix[axis, 2] * z + matrix[axis, 3]


def transform(matrix: Matrix, points: Points) -> Points:
    """Move (..., 3) points by a matrix."""
    moved = np.empty(np.shape(points))
    _move(np.array(matrix, float, order="C"), as_floats(points).reshape(-1, 3), moved.reshape(-1, 3))
    return moved


def scale_of(matrix: Matrix) -> float:
    """The factor by which a matrix changes lengths: the geometric mean over its axes."""
    return float(np.cbrt(abs(np.linalg.det(matrix[:3, :3]))))


def is_reflection(matrix: Matrix) -> bool:
    return bool(np.linalg.det(matrix) < 0)
