"""Splitting edges."""

import numpy as np

from shapefilters.core.arrays import Indices, Mask, dots
from shapefilters.core.mesh.mesh import Mesh


def split_edges(mesh: Mesh, chosen: Mask) -> Mesh:
    """Put a vertex in the middle of some of a manifold's `edges`. The surface stays the same."""
    half_edges = np.flatnonzero(mesh.twins < np.arange(len(mesh.twins)))[chosen]
    middles: Indices = np.full(len(mesh.twins) + 1, -1)  # The spare entry takes the rim's missing twins.
    middles[half_edges] = middles[mesh.twins[half_edges]] = len(mesh.vertices) + np.arange(len(half_edges))
    tails, heads = mesh.edges[chosen].T
    vertices = np.vstack([mesh.vertices, (mesh.vertices[tails] + mesh.vertices[heads]) / 2])

    faces, middles, finished = mesh.faces, middles[:-1].reshape(-1, 3), []
    while len(faces):
        whole = (middles[:, 0] & middles[:, 1] & middles[:, 2]) < 0
        finished.append(faces[whole])
        faces, middles = faces[~whole], middles[~whole]
        # Halving the longest side first keeps the triangles well shaped.
        sides = vertices.take(faces, axis=0) - vertices.take(np.roll(faces, -1, axis=1), axis=0)
        turn = (np.where(middles < 0, -1, dots(sides, sides)).argmax(axis=1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(faces, turn, axis=1).T
        ab, bc, ca = np.take_along_axis(middles, turn, axis=1).T
        none = np.full(len(a), -1)
        faces = np.column_stack([a, ab, c, ab, b, c]).reshape(-1, 3)
        middles = np.column_stack([none, none, ca, none, bc, none]).reshape(-1, 3)
    return Mesh(vertices, np.vstack(finished))


def subdivided(mesh: Mesh, longest: float) -> Mesh:
    """The same surface with no edge above a length. The old vertices come first.

    Slivers multiply, so a scan as it came needs `slivers.densified`.
    """
    while (long := mesh.edge_lengths > longest).any():
        mesh = split_edges(mesh, long)
    return mesh
