"""A patient's axes. x, y and z point left, back and up in LPS, and right, forward and up in RAS."""

from typing import Literal

import numpy as np

from shapefilters.core.arrays import Matrix

Space = Literal["", "LPS", "RAS"]  # Empty where a file names none. 3D Slicer then takes it for LPS.


def to_lps(space: Space) -> Matrix:
    """The (4, 4) turn from a space into LPS, which is also the turn back."""
    return np.diag([-1.0, -1, 1, 1]) if space == "RAS" else np.eye(4)
