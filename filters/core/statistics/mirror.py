"""The other side of a nearly symmetric shape: for each vertex, the place that mirrors it."""

import numpy as np

from shapefilters.core.arrays import Floats, Mask, Matrix, Points, dots
from shapefilters.core.errors import DegenerateInput
from shapefilters.core.icp import Surface, align
from shapefilters.core.mesh import Mesh
from shapefilters.core.procrustes.pairwise import fit_rigid
from shapefilters.core.search import Tree
from shapefilters.core.transform import compose, transform

_FAR = 0.1  # Of the radius. A vertex whose image is further from the surface has no other side.
_USUAL = 0.025  # Of the radius. Half of the vertices of a symmetric shape have their images nearer.
_ALIKE = 0.5  # The cosine between the normals of two places that can mirror each other.


def _reflection(mesh: Mesh) -> Matrix:
    """The reflection in a plane that best lays a mesh on itself."""
    surface, found = Surface(mesh), []
    for place, axis in enumerate(np.linalg.eigh(np.cov(mesh.vertices.T, aweights=mesh.weights))[1].T):
        flip = compose(np.eye(3) - 2 * np.outer(axis, axis), 2 * axis * (axis @ mesh.centroid))
        image = Surface(mesh.transformed(flip).flipped())
        # Where two axes are about as long, the plane may be square to neither, so it is also searched for.
        for start in [np.eye(4), None][: 2 - bool(place)]:
            fit = align(image, surface, start=start)
            found.append((np.trace((fit.matrix @ flip)[:3, :3]) < 0.9, fit.score, fit.matrix @ flip))
    return min(found, key=lambda candidate: candidate[:2])[2]


class Mirror:
    """Compares any shape that has a mean's vertices with its own mirror image."""

    def __init__(self, mean: Mesh) -> None:
        self.reflection, self.normals, self.weights = _reflection(mean), mean.vertex_normals, mean.weights
        self.other = Tree(mean).nearest(transform(self.reflection, mean.vertices))
        facing = dots(self.other.interpolate(self.normals), self.normals @ self.reflection[:3, :3].T)
        self.paired = (facing > _ALIKE) & (self.other.distance < _FAR * mean.radius)
        self.paired &= self.other.interpolate(mean.on_rim.astype(float)) < 0.99
        if np.median(self.other.distance) > _USUAL * mean.radius or self.weights @ self.paired < 0.5:
            raise DegenerateInput("The mean shape has no plane of symmetry.")
        # A face lies below the curved surface that it stands for, which would make every shape asymmetric.
        corners, normals = mean.vertices[self.other.corners], self.normals[self.other.corners]
        heights = dots(corners - self.other.interpolate(mean.vertices)[:, None], normals)
        self.bulge = np.einsum("nk,nkx->nx", self.other.weights * heights / 2, normals)

    def difference(self, shape: Points, observed: Mask) -> tuple[Floats, Mask]:
        """How far each of (n, 3) vertices lies outside the shape's mirror image, and where that is known.

        Along the surface nothing marks which places mirror each other, so only this part is measured.
        """
        image = transform(self.reflection, self.other.interpolate(shape) + self.bulge)
        known = self.paired & observed & observed[self.other.corners].all(axis=1)
        if known.sum() >= 3:
            image = transform(fit_rigid(image, shape, weights=self.weights * known), image)
        return dots(shape - image, self.normals), known
