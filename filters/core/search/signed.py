"""Signed distances to a surface, by the angle-weighted pseudonormal (Bærentzen and Aanæs 2005)."""

import numpy as np

from shapefilters.core.arrays import Floats, Indices, Points, dots, lengths, normalised, sum_by
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.search.tree import Tree

_ABOVE = 0.95  # An offset whose cosine to a rim face's normal is less points past the rim.
_TOUCHING = 1e-6  # In radii: rounding makes the direction of a shorter offset meaningless.
_NO_WEIGHT = 1e-9  # A point with less of a corner lies on the opposite edge.


def _corner_normals(mesh: Mesh, vertices: Indices) -> Points:
    """At some vertices, the sum of their faces' normals, each times its angle there."""
    wanted = np.zeros(len(mesh.vertices), bool)
    wanted[vertices] = True
    face, corner = np.nonzero(wanted[mesh.faces])
    at, ahead, behind = (mesh.vertices[mesh.faces[face, (corner + k) % 3]] for k in range(3))
    angles = np.arctan2(lengths(np.cross(ahead - at, behind - at)), dots(ahead - at, behind - at))
    return sum_by(mesh.faces[face, corner], angles[:, None] * mesh.face_normals[face], len(wanted))[vertices]


def _pseudonormals(mesh: Mesh, faces: Indices, weights: Floats) -> Points:
    """The normal of the face, edge or vertex on which each of some points lies. Its side is the outside."""
    normals, unweighted = mesh.face_normals[faces], (weights < _NO_WEIGHT).sum(axis=1)
    on_edge, on_vertex = np.flatnonzero(unweighted == 1), np.flatnonzero(unweighted == 2)
    twins = mesh.twins[3 * faces[on_edge] + (weights[on_edge].argmin(axis=1) + 1) % 3]
    normals[on_edge[twins >= 0]] += mesh.face_normals[twins[twins >= 0] // 3]
    normals[on_vertex] = _corner_normals(
        mesh, mesh.faces[faces[on_vertex], weights[on_vertex].argmax(axis=1)]
    )
    return normals


def signed_distances(points: Points, mesh: Mesh) -> Floats:
    """The (m,) distances from (m, 3) points to the mesh, in their unit, positive on the side that it faces.

    It is NaN for a point beyond a rim or over a hole, where the mesh tells nothing.
    """
    if not len(mesh.faces):
        raise BadInput("A point cloud has no sides. Measure against a mesh with faces.")
    nearest = Tree(mesh).nearest(points)
    directions = normalised(points - nearest.interpolate(mesh.vertices))
    sides = dots(directions, _pseudonormals(mesh, nearest.index, nearest.weights))
    slanting = np.abs(dots(directions, mesh.face_normals.take(nearest.index, axis=0))) < _ABOVE
    at_rim = nearest.interpolate(mesh.on_rim.astype(float)) > 1 - _NO_WEIGHT
    beyond = slanting & at_rim & (nearest.distance > _TOUCHING * mesh.radius)
    return np.where(beyond, np.nan, np.copysign(nearest.distance, sides))
