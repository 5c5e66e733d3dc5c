"""Closing holes."""

from collections.abc import Sequence

import numpy as np

from shapefilters.core.arrays import Floats, Indices, lengths
from shapefilters.core.mesh.mesh import Mesh


def rim_lengths(mesh: Mesh, rim: Indices) -> Floats:
    """(k,) the length of the edge that leaves each of a rim's k vertices."""
    return lengths(mesh.vertices[np.roll(rim, -1)] - mesh.vertices[rim])


def rim_centre(mesh: Mesh, rim: Indices) -> Floats:
    """The (3,) centre of a rim as a curve, whatever the spacing of its vertices."""
    spans = rim_lengths(mesh, rim)
    return np.average(mesh.vertices[rim], axis=0, weights=spans + np.roll(spans, 1) + np.finfo(float).tiny)


def close_holes(mesh: Mesh, rims: Sequence[Indices]) -> Mesh:
    """Close some of `mesh.rims`, each by a fan around a new vertex at its centre.

    The new vertices and faces follow the old ones, in the order of `rims`.
    """
    if not rims:
        return mesh
    fans = [
        np.column_stack([np.roll(rim, -1), rim, np.full(len(rim), centre)])
        for centre, rim in enumerate(rims, len(mesh.vertices))
    ]
    centres = [rim_centre(mesh, rim) for rim in rims]
    return Mesh(np.vstack([mesh.vertices, centres]), np.vstack([mesh.faces, *fans]), mesh.mended)


def pinholes(mesh: Mesh, radius: float) -> list[Indices]:
    """The rims that are shorter than a circle of a radius in the mesh's unit, or that one face would fill."""
    piece_sizes = np.bincount(mesh.components)
    return [
        rim
        for rim in mesh.rims
        if piece_sizes[mesh.components[rim[0]]] > 10 * len(rim)  # Else it is the outline of a flake.
        and (rim_lengths(mesh, rim).sum() < 2 * np.pi * radius or (len(rim) == 3 and radius > 0))
    ]
