"""Small generated shapes with known properties."""

import numpy as np
import trimesh

from shapefilters.core.mesh import Mesh
from tests.bare import quads
from tests.bare import random_pose as random_pose


def sphere(subdivisions=3):
    ball = trimesh.creation.icosphere(subdivisions)
    return Mesh(ball.vertices, ball.faces)


def blob(subdivisions=4, seed=0):
    """A closed, lumpy ellipsoid with no symmetry."""
    ball, rng = sphere(subdivisions), np.random.default_rng(seed)
    lumps = np.sin(ball.vertices @ rng.normal(0, 2, (3, 6)) + rng.uniform(0, 6, 6)).mean(axis=1)
    return ball.with_vertices(ball.vertices * (1 + 0.35 * lumps[:, None]) * [1.5, 1.0, 0.7])


def tube(radius=1.0, length=6.0, around=32, along=40):
    """An open cylinder on the z axis."""
    z, angle = np.meshgrid(
        np.linspace(0, length, along), np.arange(around) * 2 * np.pi / around, indexing="ij"
    )
    vertices = np.stack([radius * np.cos(angle), radius * np.sin(angle), z], axis=-1).reshape(-1, 3)
    return Mesh(vertices, quads(np.arange(along * around).reshape(along, around)))


def shuffled(mesh, seed=0):
    """The same surface with its vertices and faces in another order."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(mesh.vertices))
    return Mesh(mesh.vertices[order], np.argsort(order)[rng.permutation(mesh.faces)])
