"""Where a prototype lies on one specimen."""

from dataclasses import dataclass, replace

from shapefilters.core.arrays import Mask, Matrix, Points
from shapefilters.core.gpsa.specimen import MIRROR
from shapefilters.core.procrustes.generalised import spread
from shapefilters.core.procrustes.pairwise import fit_rigid
from shapefilters.core.transform import is_reflection, resizing, transform


@dataclass(frozen=True)
class Fit:
    matrix: Matrix  # From the standard specimen to the prototype.
    vertices: Points  # The prototype's, on the standard specimen.
    observed: Mask
    size: float  # In the unit of the cohort.
    doubts: list[str]
    rival: Matrix | None = None  # The motion of the standard specimen that gives another pose, if in doubt.
    outside: bool = False  # Whether inner surfaces were left out.
    share: float = 1.0  # How much of the prototype's area that was compared is observed.

    def on(self, prototype: Points, vertices: Points, unit: float, remove_size: bool) -> "Fit":
        """With these vertices, and their Procrustes fit. The standard specimen's `unit` is so long.

        Size is the RMS distance of the corresponding points from their mean: centroid size, for each point.
        """
        own = spread(vertices)
        start = resizing(spread(prototype) / own if remove_size else unit)
        start = MIRROR @ start if is_reflection(self.matrix) else start
        matrix = fit_rigid(transform(start, vertices), prototype) @ start
        return replace(self, matrix=matrix, vertices=vertices, size=unit * own)
