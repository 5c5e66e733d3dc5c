"""Carrying values per vertex from one surface to another that lies on it."""

from collections.abc import Mapping

import numpy as np

from shapefilters.core.arrays import Floats, Points
from shapefilters.core.mesh import Mesh
from shapefilters.core.search.tree import Tree

_REACH = 0.05  # In RMS radii, about 3 mm on an aorta. A point farther off lies over a gap of the source.


def transferred(values: Mapping[str, Floats], source: Mesh, points: Points) -> dict[str, Floats]:
    """Each of a mesh's (n,) `values` at the place of its surface that is nearest to each of (m, 3) points.

    Values are interpolated within a face, but whole numbers, which may be labels, are the nearest corner's.
    A point that is far from the surface, or is mostly among NaNs, gets NaN.
    """
    if not values:
        return {}
    finite = np.logical_and.reduce(np.isfinite(source.vertices).T)
    if len(source.faces):
        source, kept = source.submesh(np.logical_and.reduce(finite[source.faces.T]))
    else:
        source, kept = Mesh(source.vertices[finite]), np.flatnonzero(finite)
    nearest = Tree(source).nearest(points)
    near = nearest.distance <= _REACH * source.radius
    corner = np.take_along_axis(nearest.corners, nearest.weights.argmax(axis=1)[:, None], axis=1)[:, 0]

    def at_points(column: Floats) -> Floats:
        known = np.isfinite(column)
        if np.array_equal(column[known], column[known].round()):
            return np.where(near, column[corner], np.nan)
        share = nearest.interpolate(known.astype(float))
        return nearest.interpolate(np.where(known, column, 0)) / np.where(near & (share > 0.5), share, np.nan)

    return {name: at_points(column[kept]) for name, column in values.items()}
