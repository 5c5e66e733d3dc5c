import numpy as np
import pytest

import shapefilters
from shapefilters.catalog.alignment.icp_filters import (
    compute_matrix_by_affine_icp,
    compute_matrix_by_symmetric_icp,
)
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.transform import compose, transform
from shapefilters.document import Document
from shapefilters.io.landmarks import Landmarks, write_landmarks
from shapefilters.layers import Layer
from tests.core.icp.parts import rough
from tests.meshsets import meshset, world
from tests.shapes import random_pose, sphere

STRETCH = random_pose(1) @ compose(np.diag([1.2, 1.0, 0.9]))


def pair(source, reference, **fields):
    return Document({0: Layer("source", source, **fields), 1: Layer("reference", reference)})


@pytest.mark.parametrize("method", ["default", "published"])
def test_only_the_source_matrix_changes(method):
    mesh = rough(0)
    ms = meshset(a=mesh, b=mesh.transformed(random_pose(0)))
    result = shapefilters.compute_matrix_by_symmetric_icp(ms, sourcemesh=0, referencemesh=1, method=method)
    assert np.allclose(result["matrix"], random_pose(0)) and result["psm"] < 1e-6
    assert result["converged"] and not result["ambiguous"] and result["status"] == "ok"
    assert np.array_equal(ms.mesh(0).vertex_matrix(), mesh.vertices)
    assert np.allclose(world(ms, 0).vertices, world(ms, 1).vertices)


def test_both_layers_matrices_count():
    mesh = rough(0)
    doc = Document({0: Layer("a", mesh, random_pose(0)), 1: Layer("b", mesh, STRETCH)})
    result = compute_matrix_by_affine_icp(doc, addaxes=True)
    assert np.allclose(doc[0].matrix, STRETCH, atol=1e-6)
    assert result["singular_values"] == pytest.approx([1.2, 1, 0.9])
    lines = np.diff(doc[result["axes_id"]].world.vertices.reshape(3, 2, 3), axis=1)[:, 0]
    assert np.abs(lines @ np.linalg.inv(STRETCH[:3, :3]).T) == pytest.approx(
        np.eye(3) * np.linalg.norm(lines[1]), abs=1e-4
    )


def test_a_cloud_is_scaled_onto_a_mesh():
    mesh = rough(1, 5)
    result = compute_matrix_by_symmetric_icp(pair(Mesh(mesh.vertices / 10), mesh), scaling=True)
    assert result["scale"] == pytest.approx(10, rel=1e-4)


def test_only_the_selection_is_fitted():
    mesh = rough(2)
    stable = mesh.vertices[:, 0] > 0.6
    changed = mesh.with_vertices(mesh.vertices + np.outer(~stable, [0, 0.1, 0]))
    whole = compute_matrix_by_symmetric_icp(pair(changed, mesh, selection=stable))
    part = compute_matrix_by_symmetric_icp(pair(changed, mesh, selection=stable), onlyselected=True)
    assert whole["matrix"][1, 3] == pytest.approx(-0.1, abs=0.01)
    assert np.allclose(part["matrix"], np.eye(4), atol=1e-6)


def test_a_symmetric_shape_is_doubted_until_a_start_settles_it():
    egg, turn = sphere().transformed(compose(np.diag([1.5, 1, 0.6]))), np.diag([-1.0, -1, 1, 1])
    doc = pair(egg, egg)
    assert compute_matrix_by_symmetric_icp(doc)["ambiguous"] and doc.findings["source"].doubts
    assert np.allclose(compute_matrix_by_symmetric_icp(pair(egg, egg), start="current")["matrix"], np.eye(4))
    picked = np.vstack([egg.vertices[:5], np.full(3, np.nan)])
    doc = Document(
        {0: Layer("a", egg, landmarks=picked), 1: Layer("b", egg, landmarks=transform(turn, picked) + 0.05)}
    )
    assert np.allclose(compute_matrix_by_symmetric_icp(doc)["matrix"], turn, atol=1e-6)


@pytest.mark.parametrize("method", ["default", "published"])
def test_affine_icp_starts_from_landmark_files(method, tmp_path):
    mesh, files = rough(0), {"sourcelandmarks": tmp_path / "a.pp", "referencelandmarks": tmp_path / "b.fcsv"}
    for path, points in zip(
        files.values(), (mesh.vertices[:8], transform(STRETCH, mesh.vertices[:8]) + 0.03), strict=True
    ):
        write_landmarks(path, [Landmarks(points, tuple("abcdefgh"))])
    ms = meshset(a=mesh, b=mesh.transformed(STRETCH))
    result = shapefilters.compute_matrix_by_affine_icp(ms, method=method, **files)
    assert np.allclose(result["matrix"], STRETCH, atol=1e-3) and result["fre"] < 1e-3


@pytest.mark.parametrize("order", [slice(None, None, -1), slice(1, None)], ids=["reversed", "one lacking"])
def test_picked_points_pair_by_their_labels(order, tmp_path):
    egg, turn = sphere().transformed(compose(np.diag([1.5, 1, 0.6]))), np.diag([-1.0, -1, 1, 1])
    points, labels, files = egg.vertices[:8], tuple("abcdefgh"), (tmp_path / "a.pp", tmp_path / "b.fcsv")
    write_landmarks(files[0], [Landmarks(points, labels)])
    write_landmarks(files[1], [Landmarks(transform(turn, points)[order], labels[order])])
    result = compute_matrix_by_symmetric_icp(
        pair(egg, egg), sourcelandmarks=files[0], referencelandmarks=files[1]
    )
    assert np.allclose(result["matrix"], turn, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "picked", "reason"),
    [
        ({"referencemesh": 0}, (None, None), "two different layers"),
        ({"onlyselected": True}, (None, None), "nothing is selected"),
        ({"method": "published"}, (np.eye(3), None), "'b' has no picked points"),
        ({}, (np.eye(3), np.ones((4, 3))), "the same points"),
        ({"method": "published"}, (np.eye(3), np.eye(3)), "at least 4"),
        ({"method": "published"}, (np.eye(5, 3) * [1, 1, 0],) * 2, "coplanar"),
    ],
)
def test_bad_input_is_explained_and_changes_nothing(options, picked, reason):
    doc = Document({i: Layer("ab"[i], rough(0, 2), landmarks=points) for i, points in enumerate(picked)})
    with pytest.raises(BadInput, match=reason):
        compute_matrix_by_affine_icp(doc, **options)
    assert not doc.changes
