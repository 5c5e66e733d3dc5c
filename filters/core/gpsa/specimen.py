"""A specimen at a standard size and place."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shapefilters.core.arrays import Mask, Matrix, Points
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.gpsa.sketch import Sketch
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.caps import flat_caps
from shapefilters.core.mesh.repair import repair
from shapefilters.core.mesh.visibility import outer_faces, principal_axes
from shapefilters.core.transform import compose, is_reflection, transform

MIRROR = compose(np.diag([-1.0, 1.0, 1.0]))
PART = 0.01  # A separate piece with this share of the area is no speck.
_INSIDE = 0.1  # Half of a skull's area is inside, and its share differs by a tenth among CT scans.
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
    outer: Mask  # The faces that can be seen from outside,
    sketch: Sketch  # and their sketch.
    landmarks: Points | None
    caps: Mask  # The faces that close a cut, and so are no part of the anatomy.
    parts: int  # Its separate pieces, specks aside.

    @classmethod
    def of(cls, mesh: Mesh, landmarks: Points | None = None, *, mirrored: bool = False) -> "Specimen":
        if not len(mesh.faces):
            raise DegenerateInput("It is a point cloud: reconstruct its surface first.")
        mesh = repair(replace(mesh.with_vertices(mesh.vertices), mended=mesh.mended))
        if not mesh.area > 0:
            raise DegenerateInput("The mesh has no area.")
        matrix = compose(np.eye(3) / mesh.radius, -mesh.centroid / mesh.radius)
        matrix = MIRROR @ matrix if mirrored else matrix
        standard = placed(mesh, matrix)
        if not principal_axes(standard)[1][1] > _THREAD:
            raise DegenerateInput("The surface lies along one line, which leaves its rotation open.")
        outer, points = outer_faces(standard), None if landmarks is None else transform(matrix, landmarks)
        bare = Mesh(standard.vertices, standard.faces)  # A large cohort must not keep what was computed.
        parts = int((np.bincount(standard.components, standard.weights) >= PART).sum())
        sketch = Sketch.of(only(standard, outer))
        return cls(bare, matrix, mesh.radius, outer, sketch, points, flat_caps(standard), parts)

    @property
    def hidden(self) -> float:
        """The share of its area that is inside, as in a skull from CT."""
        return 0.0 if self.outer.all() else 1 - self.sketch.area / placed(self.mesh, np.eye(4)).area

    def compared(self, outside: bool) -> Mesh:
        """The surface without its caps, or just the outside of that."""
        return only(self.mesh, ~self.caps & (self.outer | (not outside)))


def only(mesh: Mesh, faces: Mask) -> Mesh:
    return mesh if faces.all() else mesh.submesh(faces)[0]


def mixed(hidden: Sequence[float]) -> bool:
    """Whether some of these hidden shares are those of CT scans, and others those of surface scans."""
    return min(hidden) < min(max(hidden) / 2, max(hidden) - _INSIDE)
