"""The last step of a fit: from near a specimen onto it, where it has a surface."""

from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Mask, Points, dots, normalised
from shapefilters.core.gpsa.elastic import feature_size
from shapefilters.core.mesh import Mesh
from shapefilters.core.search import Tree

# In units of `feature_size`:
_REACH = 0.08  # A surface that an elastic fit stayed further from is another structure.
_OVERHANG = 0.01  # A vertex this far beyond a rim still counts as lying on it.
_ON_EDGE = 1e-9  # A barycentric weight that is zero but for rounding.


@dataclass(frozen=True)
class Contact:
    offsets: Points  # From each observed vertex to the specimen; zero for the others.
    observed: Mask  # False over a hole, or over a part that the specimen lacks.


def contact(fitted: Mesh, specimen: Mesh) -> Contact:
    """The way from each vertex of a close fit to the specimen's surface."""
    size, nearest = feature_size(fitted), Tree(specimen).nearest(fitted.vertices)
    offsets = nearest.interpolate(specimen.vertices) - fitted.vertices
    # An edge belongs to several faces, and rounding must not choose among their normals.
    unused, between = nearest.weights < _ON_EDGE, normalised(nearest.interpolate(specimen.vertex_normals))
    normals = np.where(unused.any(axis=1, keepdims=True), between, specimen.face_normals[nearest.index])
    at_rim = (specimen.on_rim[nearest.corners] | unused).all(axis=1)
    overhangs = at_rim & (nearest.distance**2 - dots(offsets, normals) ** 2 > (_OVERHANG * size) ** 2)
    facing = dots(normals, fitted.vertex_normals) > 0
    reached = ~overhangs & (nearest.distance < _REACH * size)
    # The far side of a thin bone faces the wrong way. So does a fold in the scan, but that is close by.
    observed = reached & (facing | (nearest.distance < _OVERHANG * size))
    return Contact(offsets * observed[:, None], observed)
