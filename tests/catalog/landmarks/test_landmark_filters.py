from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import procrustes

import shapefilters
from shapefilters.catalog.landmarks.analysis_filters import (
    compute_landmarks_by_correspondence,
    get_landmark_procrustes_comparison,
)
from shapefilters.catalog.landmarks.file_filters import (
    load_case_landmarks,
    save_case_landmarks,
)
from shapefilters.catalog.mesh.surface_filters import meshing_remesh_by_clustering
from shapefilters.catalog.registration.deformation_filters import (
    compute_coord_by_chamfer_laplacian_registration,
)
from shapefilters.core.errors import BadInput
from shapefilters.core.procrustes.generalised import spread
from shapefilters.core.procrustes.metric import surface_metric
from shapefilters.core.transform import transform
from shapefilters.io.landmarks import Landmarks, read_landmarks, write_landmarks
from shapefilters.session.adapter import lend
from tests.commands import cases
from tests.crowns import document, reasons
from tests.meshsets import meshset
from tests.shapes import blob, random_pose

MESHES = [blob(3, seed).transformed(random_pose(seed, 3)) for seed in range(4)]
LABELS = tuple("abcdefgh")
PICKED = [mesh.vertices[mesh.faces[::160]].mean(axis=1) for mesh in MESHES]


def loaded(tmp_path, picked, **values):
    doc = document(MESHES)
    write_landmarks(
        tmp_path / "all.csv", [Landmarks(points, LABELS, f"s{i}") for i, points in enumerate(picked)]
    )
    return doc, load_case_landmarks(doc, landmarks=tmp_path / "all.csv", **values)


def test_landmarks_reach_their_layers(tmp_path):
    doc, result = loaded(tmp_path, PICKED[:3])
    assert result["without_landmarks"] == ["s3"] and not reasons(doc)
    np.testing.assert_array_equal(doc[1].landmarks, PICKED[1])


@pytest.mark.parametrize(
    ("factors", "cause"),
    [
        ([-1, -1, 1], "RAS"),
        (0.001, "multiplied by 1000"),
        ([-10, -10, 10], "LPS, and their units"),
        ([-1, 1, 1], "mirrored in x"),
    ],
)
def test_a_slip_of_axes_or_unit_is_named_and_can_be_undone(tmp_path, factors, cause):
    picked = [PICKED[0], PICKED[1] * factors]
    doc, _ = loaded(tmp_path, picked)
    assert list(reasons(doc)) == ["s1"] and cause in reasons(doc)["s1"] and doc[1].landmarks is None
    doc, _ = loaded(tmp_path, picked, correctlandmarks=True)
    assert not reasons(doc) and cause in doc.findings["s1"].figures["landmark_problem"]
    np.testing.assert_allclose(doc[1].landmarks, PICKED[1])


def test_other_causes_are_told_apart(tmp_path):
    stray = PICKED[3] + np.outer(np.arange(8) == 2, [0, 0, 5])
    doc, _ = loaded(tmp_path, [PICKED[1], PICKED[0], PICKED[2] + 7, stray])
    assert "those of 's1' fit it" in reasons(doc)["s0"]
    assert "moved or scaled" in reasons(doc)["s2"]
    assert "s3" not in reasons(doc) and doc.findings["s3"].figures["landmark_problem"].endswith(": c.")


def test_landmarks_a_little_above_their_surface_are_used_unless_others_fit_it(tmp_path):
    lifted = PICKED[0] + 0.035 * MESHES[0].radius * MESHES[0].face_normals[::160]
    doc, _ = loaded(tmp_path, [lifted, PICKED[1]])
    assert not reasons(doc) and "smoothed" in doc.findings["s0"].figures["landmark_problem"]
    np.testing.assert_allclose(doc[0].landmarks, lifted)
    doc, _ = loaded(tmp_path, [lifted, PICKED[0]])
    assert "those of 's1' fit it" in reasons(doc)["s0"]


def test_labels_put_landmarks_in_order(tmp_path):
    write_landmarks(tmp_path / "s0.pp", [Landmarks(PICKED[0], LABELS)])
    write_landmarks(tmp_path / "s1.fcsv", [Landmarks(PICKED[1][:0:-1], LABELS[:0:-1])])
    load_case_landmarks(doc := document(MESHES), landmarks=tmp_path)
    np.testing.assert_array_equal(doc[1].landmarks, [[np.nan] * 3, *PICKED[1][1:]])


def test_labels_outlast_a_change_of_the_surface(tmp_path):
    doc, _ = loaded(tmp_path, PICKED)
    doc.folder = tmp_path
    meshing_remesh_by_clustering(doc, targetvertices=300)
    save_case_landmarks(doc)
    assert [landmarks.labels for landmarks in read_landmarks(tmp_path / "landmarks.csv")] == [LABELS] * 4


def test_landmarks_are_dropped_when_a_stock_filter_leaves_them_behind(tmp_path):
    loaded(tmp_path, PICKED)
    ms = meshset(s0=MESHES[0])
    shapefilters.load_case_landmarks(ms, landmarks=tmp_path / "all.csv")
    ms.apply_coord_taubin_smoothing(stepsmoothnum=1)
    ms.compute_matrix_from_translation(axisx=1.0, freeze=False)
    np.testing.assert_array_equal(lend(ms).current.landmarks, PICKED[0])
    ms.apply_matrix_freeze()
    assert lend(ms).current.landmarks is None


def test_landmarks_go_with_a_registered_source():
    doc = document([MESHES[0], MESHES[0].transformed(motion := random_pose(9))], posed=False)
    doc[0] = replace(doc[0], landmarks=PICKED[0])
    compute_coord_by_chamfer_laplacian_registration(doc)
    np.testing.assert_allclose(doc[0].landmarks, transform(motion, PICKED[0]), atol=0.02 * MESHES[0].radius)


def test_unequal_counts_are_refused(tmp_path):
    write_landmarks(
        tmp_path / "all.tps", [Landmarks(PICKED[0], (), "s0"), Landmarks(PICKED[1][1:], (), "s1")]
    )
    with pytest.raises(BadInput, match="'s1' has 7 landmarks"):
        load_case_landmarks(document(MESHES), landmarks=tmp_path / "all.tps")


@pytest.mark.parametrize("file", ["out.nts", "out.mrk.json"])
def test_landmarks_are_carried_to_all_and_saved_in_their_frames(tmp_path, file):
    gapped = np.where(np.arange(8)[:, None] == 4, np.nan, PICKED[1])
    doc, _ = loaded(tmp_path, [PICKED[0], gapped])
    assert compute_landmarks_by_correspondence(doc)["landmark_transfer_error"] < 1e-9
    assert [doc.findings[f"s{i}"].figures["landmarks_carried"] for i in range(4)] == [0, 1, 8, 8]
    doc.folder = tmp_path
    save_case_landmarks(doc, landmarkfile=file)
    paths = [tmp_path / file] if file.endswith(".nts") else sorted((tmp_path / "out").iterdir())
    np.testing.assert_allclose([s.points for path in paths for s in read_landmarks(path)], PICKED, atol=1e-9)


def test_the_transfer_error_is_the_miss_of_the_carried_landmarks(tmp_path):
    elsewhere = MESHES[1].vertices[MESHES[1].faces[::160, 0]]
    doc, _ = loaded(tmp_path, [PICKED[0], elsewhere])
    error = compute_landmarks_by_correspondence(doc, sourcemesh=0)["landmark_transfer_error"]
    assert error == pytest.approx(np.linalg.norm(elsewhere - PICKED[1], axis=1).mean())
    np.testing.assert_array_equal(doc[1].landmarks, elsewhere)
    with pytest.raises(BadInput, match="no landmarks"):
        compute_landmarks_by_correspondence(document(MESHES), sourcemesh=0)


def test_a_swapped_pair_is_named_and_not_carried(tmp_path):
    doc, _ = loaded(tmp_path, [PICKED[0], PICKED[1][[5, 1, 2, 3, 4, 0, 6, 7]], PICKED[2]])
    (note,) = compute_landmarks_by_correspondence(doc)["notes"]
    assert "'s1'" in note and doc.findings["s1"].figures["landmarks_misplaced"] == "a, f"
    np.testing.assert_allclose(doc[3].landmarks, PICKED[3], atol=1e-9)


def test_of_two_specimens_that_disagree_neither_is_believed(tmp_path):
    doc, _ = loaded(tmp_path, [PICKED[0], PICKED[1][[5, 1, 2, 3, 4, 0, 6, 7]]])
    assert len(compute_landmarks_by_correspondence(doc)["notes"]) == 2
    assert np.flatnonzero(np.isnan(doc[3].landmarks[:, 0])).tolist() == [0, 5]


def test_the_comparison_gives_the_papers_four_distances(tmp_path):
    base = blob(3)
    meshes = [base.with_vertices(base.vertices * [1 + 0.02 * k, 1, 1 + 0.01 * k * k]) for k in range(4)]
    doc = document(meshes, posed=False)
    for i, mesh in enumerate(meshes):
        doc[i] = replace(doc[i], landmarks=mesh.vertices[:12])
    doc.folder = tmp_path
    result = get_landmark_procrustes_comparison(doc, table="pairs.csv")
    first, (a, b) = result["pairs"][0], (doc[0].landmarks, doc[1].landmarks)
    size = np.mean([spread(mesh.vertices[:12]) for mesh in meshes])
    assert first["procrustes_gpa"] == pytest.approx(size * np.sqrt(procrustes(a, b)[2]), rel=0.01)
    assert first["procrustes_gpsa"] == pytest.approx(np.sqrt(((a - b) ** 2).sum(axis=1).mean()))
    assert (
        first["psm_gpsa"] == pytest.approx(surface_metric(*meshes[:2]))
        and first["psm_gpa"] < first["psm_gpsa"]
    )
    landmark, surface = ([pair[key] for pair in result["pairs"]] for key in ("procrustes_gpa", "psm_gpsa"))
    assert result["correlations"]["procrustes_gpa:psm_gpsa"] == pytest.approx(
        np.corrcoef(landmark, surface)[0, 1]
    )
    assert len(cases(tmp_path, "pairs.csv", key="psm_gpa")) == 6


def test_a_cohort_without_landmarks_passes_unchanged(tmp_path):
    doc = document(MESHES)
    doc.folder = tmp_path
    for step in (
        load_case_landmarks,
        get_landmark_procrustes_comparison,
        compute_landmarks_by_correspondence,
        save_case_landmarks,
    ):
        step(doc)
    assert not doc.changes and not list(tmp_path.iterdir())
