"""The faults of scans and segmentations, added to a clean mesh."""

import numpy as np

from shapefilters.core.arrays import normalised
from shapefilters.core.mesh import Mesh
from tests.shapes import sphere


def soup(mesh):
    return Mesh(mesh.vertices[mesh.faces].reshape(-1, 3), np.arange(mesh.faces.size).reshape(-1, 3))


def plus(mesh, vertices=(), faces=()):
    return Mesh(
        np.vstack([mesh.vertices, np.reshape(vertices, (-1, 3))]),
        np.vstack([mesh.faces, np.reshape(faces, (-1, 3))]),
    )


def together(mesh, other):
    return plus(mesh, other.vertices, other.faces + len(mesh.vertices))


def half_flipped(mesh):
    turned = np.random.default_rng(0).random(len(mesh.faces)) < 0.5
    return Mesh(mesh.vertices, np.where(turned[:, None], mesh.faces[:, ::-1], mesh.faces))


def ball(centre, radius):
    return Mesh(sphere(2).vertices * radius + centre, sphere(2).faces)


def inner_surface(mesh, thickness):
    normals = mesh.vertex_normals
    for _ in range(6):
        normals = normalised(mesh.graph() @ normals)
    return mesh.with_vertices(mesh.vertices - thickness * normals).flipped()


def hollow(mesh, thickness):
    """A wall whose inner surface joins the mesh at its rims."""
    wall, inner = together(mesh, inner_surface(mesh, thickness)), len(mesh.vertices)
    for rim in mesh.rims:
        after = np.roll(rim, -1)
        wall = plus(wall, faces=np.c_[after, rim, rim + inner, after, rim + inner, after + inner])
    return wall


def littered(mesh):
    """Far from the origin, with fins, double and empty faces, stray vertices and two islands."""
    faces, size = mesh.faces[:: len(mesh.faces) // 30], mesh.radius
    tips = mesh.vertices[faces].mean(axis=1) + mesh.vertex_normals[faces[:, 0]] * size / 40
    fins = np.c_[faces[:, :2], len(mesh.vertices) + np.arange(len(faces))]
    strays = [[1e4, 0, 0], [np.nan, 0, 0], [np.inf, 1, 1]]
    messy = plus(mesh, [*tips, *strays], [*faces, *faces[:, ::-1], *faces[:, [0, 0, 1]], *fins])
    for way, radius in ((3, size / 25), (-3, size / 5)):
        messy = together(messy, ball(mesh.centroid + way * size, radius))
    return messy.with_vertices(messy.vertices + 1e6)
