"""Array types. Kernels compile once because all arrays are C-ordered float64, int64 or bool."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Points = Floats  # (n, 3)
Faces = Indices  # (m, 3)
Matrix = Floats  # (4, 4), acting on column vectors


def as_floats(values: Floats) -> Floats:
    """Values as kernels take them. They are copied only if they must be."""
    return np.require(values, np.float64, ["C", "W", "E"])


def dots(a: Floats, b: Floats) -> Floats:
    """The dot product of each pair of rows."""
    return np.einsum("...i,...i->...", a, b)


def lengths(vectors: Floats) -> Floats:
    """The length of each row."""
    return np.sqrt(dots(vectors, vectors))


def normalised(vectors: Floats) -> Floats:
    """Each row at unit length. A zero row stays zero."""
    return vectors / np.maximum(lengths(vectors), np.finfo(float).tiny)[..., None]


def sum_by(groups: Indices, values: Floats, count: int) -> Floats:
    """Add the rows of (n, k) values into `count` groups."""
    return np.stack([np.bincount(groups, column, count) for column in values.T], axis=1, dtype=float)
