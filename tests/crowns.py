"""Cohorts of generated molar crowns, whose true correspondence is known."""

import numpy as np

from shapefilters.core.arrays import lengths
from shapefilters.document import Document
from shapefilters.layers import Layer
from shapefilters.pipelines.demos.gpsa import Crown
from tests.shapes import random_pose


def crown(seed, vertices=900):
    return Crown.random(seed).mesh(vertices + 37 * seed)


def cusp_tips(seed):
    return Crown.random(seed).at(Crown.random(seed).cusps)


def with_hole(mesh, centre, radius):
    return mesh.submesh(lengths(mesh.face_centres - centre) > radius)[0]


def mirrored(mesh):
    return mesh.with_vertices(mesh.vertices * [1, -1, 1]).flipped()


def document(meshes, *, posed=True):
    """Layers named s0, s1, …, which their matrices put in random poses."""
    matrices = [random_pose(100 + i) if posed else np.eye(4) for i in range(len(meshes))]
    return Document({i: Layer(f"s{i}", m, matrices[i], case=f"s{i}") for i, m in enumerate(meshes)})


def reasons(doc):
    return {case: found.reason for case, found in doc.findings.items() if found.reason}
