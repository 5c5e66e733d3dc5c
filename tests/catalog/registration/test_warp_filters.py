"""Steering, and fits applied to other things, against deformations that are known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator

from shapefilters.catalog.registration.deformation_filters import (
    compute_coord_by_chamfer_laplacian_registration,
)
from shapefilters.catalog.registration.warp_filters import (
    compute_coord_by_fitted_warp,
    compute_selection_by_correspondence,
    save_landmarks_by_fitted_warp,
)
from shapefilters.core.arrays import lengths
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.split import subdivided
from shapefilters.core.transform import compose, resizing, transform
from shapefilters.core.warp import ThinPlateSpline
from shapefilters.document import Document
from shapefilters.io.landmarks import Landmarks, read_landmarks, write_landmarks
from shapefilters.io.meshes import write_mesh
from shapefilters.layers import Layer
from tests.shapes import blob, random_pose, sphere

SHAPE = blob(3)


def document(**meshes):
    return Document({i: Layer(name, mesh, case=name) for i, (name, mesh) in enumerate(meshes.items())})


def bent(points):
    return points * [1.2, 1, 0.9] + 0.15 * np.sin(1.5 * points[:, [1, 2, 0]])


def test_the_spline_is_scipys_and_keeps_flat_knots_from_flattening_space():
    rng = np.random.default_rng(0)
    knots, goals, points = rng.normal(size=(3, 12, 3))
    peer = RBFInterpolator(knots, goals, kernel="linear", degree=1)
    assert np.allclose(ThinPlateSpline(knots, goals, 0)(points), peer(points))
    pose, flat = random_pose(1) @ resizing(25.4), knots * [1, 1, 0]
    assert np.allclose(ThinPlateSpline(flat, transform(pose, flat))(points), transform(pose, points))


@pytest.mark.parametrize(
    "linear", [np.eye(3), np.diag([-1000.0, 1000, 1000])], ids=["plain", "mirrored, in µm"]
)
def test_another_mesh_follows_the_fit_there_and_back(linear):
    pose, inner = random_pose(2) @ compose(linear), sphere(2).transformed(resizing(0.4))
    fitted, on_surface = SHAPE.with_vertices(bent(SHAPE.vertices)).transformed(pose), SHAPE.face_centres[:5]
    doc = document(fit=fitted, start=SHAPE, inner=inner)
    doc[2] = replace(doc[2], landmarks=np.vstack([on_surface, np.full(3, np.nan)]))
    compute_coord_by_fitted_warp(doc, startmesh=1)
    assert lengths(transform(np.linalg.inv(pose), doc[2].mesh.vertices) - bent(inner.vertices)).max() < 0.05
    assert np.allclose(doc[2].landmarks[:5], fitted.face_centres[:5]) and np.isnan(doc[2].landmarks[5]).all()
    assert np.vdot(doc[2].mesh.vertex_normals, doc[2].mesh.vertices - doc[2].mesh.centroid) > 0
    compute_coord_by_fitted_warp(doc, startmesh=1, inverse=True)
    assert lengths(doc[2].mesh.vertices - inner.vertices).max() < 0.03 and not doc.findings


def test_a_warp_needs_a_fit_and_doubts_what_lies_elsewhere():
    doc = document(fit=SHAPE, start=blob(2), far=SHAPE.transformed(resizing(10)))
    for start, cause in (("auto", "not registered"), (1, "different vertices")):
        with pytest.raises(BadInput, match=cause):
            compute_coord_by_fitted_warp(doc, startmesh=start)
    compute_coord_by_fitted_warp(doc, startmesh=0)
    assert doc.findings["far"].status == "review"


def test_a_registered_source_remembers_its_warp(tmp_path):
    pose, inside = random_pose(3) @ resizing(10), np.array([[0.1, 0.2, 0], [0, -0.3, 0.2]])
    doc = document(a=SHAPE, b=SHAPE.transformed(pose))
    doc.folder = tmp_path
    compute_coord_by_chamfer_laplacian_registration(doc)
    write_landmarks(tmp_path / "a.fcsv", [Landmarks(inside, ("p", "q"))])
    save_landmarks_by_fitted_warp(doc, landmarks=tmp_path / "a.fcsv", landmarkfile="b.fcsv")
    (warped,) = read_landmarks(tmp_path / "b.fcsv")
    assert warped.labels == ("p", "q") and lengths(warped.points - transform(pose, inside)).max() < 0.2


def test_landmarks_find_a_twist_that_the_shape_does_not_show(tmp_path):
    egg, pose = sphere(3).transformed(compose(np.diag([1, 1, 1.5]))), random_pose(4) @ resizing(10)
    x, y, z = egg.vertices.T
    turned = (x + 1j * y) * np.exp(0.35j * z)
    truth = transform(pose, np.column_stack([turned.real, turned.imag, z]))
    picks = np.random.default_rng(0).choice(len(z), 16, replace=False)
    sets = [Landmarks(egg.vertices[picks], specimen="a"), Landmarks(truth[picks], specimen="b")]
    write_landmarks(path := tmp_path / "marks.tps", sets)
    errors, results = [], []
    for steer in (False, True):
        doc = document(a=egg, b=sphere(4).transformed(pose @ compose(np.diag([1, 1, 1.5]))))
        results.append(compute_coord_by_chamfer_laplacian_registration(doc, landmarks=path, steer=steer))
        errors.append(lengths(doc[0].world.vertices - truth).mean())
    plain, led = results
    assert errors[1] < 0.8 < 1.5 < errors[0]
    assert led["landmark_gap"] < 0.3 < led["transfer_error"] < plain["transfer_error"] / 2
    assert (led["folds"], led["self_intersections"]) == (0, 0) and led["mean_distance"] < 0.05
    write_landmarks(path, [sets[0], replace(sets[1], points=sets[1].points / 10)])
    with pytest.raises(BadInput, match=r"'b' lie off its surface.*units differ"):
        compute_coord_by_chamfer_laplacian_registration(doc := document(a=egg, b=doc[1].mesh), landmarks=path)


@pytest.mark.parametrize("from_file", [False, True])
def test_a_painted_region_reaches_each_case_and_its_scan(tmp_path, from_file):
    ball, pose = sphere(4), random_pose(5) @ resizing(3)
    cap, scan = ball.vertices[:, 2] > 0.5, subdivided(ball, 0.05)
    fit = Layer("a registered", ball.transformed(pose), np.linalg.inv(pose), case="a").with_frame(
        resized=True
    )
    template = Layer("template", ball, selection=None if from_file else cap)
    doc = Document({0: Layer("a", scan.transformed(pose), visible=False, case="a"), 1: template, 2: fit})
    write_mesh(tmp_path / "cap.ply", Mesh(ball.vertices[cap].astype(np.float32)))
    compute_selection_by_correspondence(
        doc, region=tmp_path / "cap.ply" if from_file else "", regionname="cap"
    )
    assert np.array_equal(doc[2].selection, cap)
    clear = np.abs(scan.vertices[:, 2] - 0.5) > 0.05
    assert np.array_equal(doc[0].scalars["cap"][clear], scan.vertices[clear, 2] > 0.5)
    assert doc.findings["a"].figures == pytest.approx({"cap_area": 9 * np.pi, "cap_share": 0.25}, rel=0.03)


def test_landmarks_of_the_other_side_are_named_as_the_cause():
    doc = document(left=SHAPE, right=SHAPE.transformed(np.diag([-1.0, 1, 1, 1])).flipped())
    for i in doc.ids:
        doc[i] = replace(doc[i], landmarks=doc[i].mesh.vertices[[0, 3, 6, 9]])
    compute_coord_by_chamfer_laplacian_registration(doc, steer=True)
    assert "mirror image of those of 'right'" in doc.findings["left"].reason
