from functools import cache

import numpy as np
import pytest

import shapefilters
from shapefilters.catalog.dental.expansion_filters import get_palatal_expansion, meshing_prepare_dental_cast
from shapefilters.catalog.dental.map_filters import generate_palatal_expansion_maps
from shapefilters.core.dental import stretch
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.transform import compose, transform
from shapefilters.document import Document
from shapefilters.layers import Layer
from shapefilters.marks import Marks
from shapefilters.pipelines.demos._arches import parted
from tests.casts import BASES, generated, measured, real_arch, simulate
from tests.data import needs_data
from tests.meshsets import meshset
from tests.shapes import random_pose

VERTICES = 15_000


@cache
def affine():
    pair = simulate(generated(0), "affine", 0, bases=("ledge", "plinth"), vertices=VERTICES, stretch=0.12)
    return pair, measured(pair.before, pair.after)


def scaled(mesh, factor):
    return mesh.transformed(compose(factor * np.eye(3)))


def test_an_affine_change_is_recovered_from_two_raw_casts():
    pair, result = affine()
    assert result["status"] == "ok"
    assert result["expansion_percent"] == pytest.approx(12, abs=0.05)
    assert result["expansion_low"] < 12 < result["expansion_high"] < 12.2
    assert abs(result["transverse_axis"] @ pair.poses[0][:3, 0]) > np.cos(np.radians(1.5))
    crowns = generated(0).crowns
    moved = transform(np.linalg.inv(pair.poses[1]) @ result["matrix"] @ pair.poses[0], crowns[0])
    assert np.abs(moved - pair.move(crowns[0])).max() < 0.05
    assert result["molar_width_change"] == pytest.approx(pair.width_change(crowns[:, 5]), abs=0.2)
    assert result["affine_error"] < 0.3 < 1 < result["rigid_error"]
    assert result["rigid_error_histogram"].sum() == pytest.approx(1)


def test_swapping_gives_the_reciprocal_in_any_pose_and_unit():
    pair, result = affine()
    back = measured(scaled(pair.after.transformed(random_pose(1)), 1e-3), scaled(pair.before.flipped(), 0.1))
    assert (back["before_unit"], back["after_unit"], back["status"]) == ("m", "cm", "ok")
    assert 1 / back["singular_values"][::-1] == pytest.approx(result["singular_values"], abs=2e-4)
    assert 1e4 / (100 + back["expansion_percent"]) - 100 == pytest.approx(
        result["expansion_percent"], abs=0.01
    )
    assert back["canine_width_change"] == pytest.approx(-result["canine_width_change"], abs=0.1)


def test_one_scan_twice_has_not_changed():
    mesh = generated(3).mesh
    result = measured(mesh, mesh.transformed(random_pose(0)))
    assert result["status"] == "ok"
    assert [result["expansion_percent"], result["molar_width_change"]] == pytest.approx([0, 0], abs=1e-3)


def test_a_grown_pair_is_ok_and_its_interval_is_wider():
    pair = simulate(generated(1), "grown", 1, bases=("walls", "none"), vertices=VERTICES)
    result = measured(pair.before, pair.after)
    assert result["status"] == "ok" and result["affine_error"] > 0.55
    assert result["expansion_percent"] == pytest.approx(pair.expansion, abs=1)
    assert 0.3 < result["expansion_high"] - result["expansion_low"] < 4


@pytest.mark.parametrize("patient", [lambda: generated(2), pytest.param(real_arch, marks=needs_data)])
def test_widths_follow_the_crowns_when_the_halves_part(patient):
    pair = simulate(patient(), "parted", 2, vertices=VERTICES)
    result, crowns = measured(pair.before, pair.after), patient().crowns
    assert result["status"] == "ok" and result["molar_place"] == min(crowns.shape[1], 6)
    for tooth, place in ("canine", 3), ("molar", result["molar_place"]):
        assert result[f"{tooth}_width_change"] == pytest.approx(
            pair.width_change(crowns[:, place - 1]), abs=0.2
        )


@pytest.mark.parametrize(
    ("patient", "opening", "depths"),
    [
        (lambda: generated(0), 8, (99, 30)),
        (lambda: generated(1), 9, (99, 33)),
        (lambda: generated(1), 6, (28, 99)),
        (lambda: generated(2), 7, (27, 99)),
        pytest.param(real_arch, 7, (99, 33), marks=needs_data),
    ],
)
def test_where_a_scan_ends_shifts_neither_the_count_nor_the_match(patient, opening, depths):
    mesh, crowns = patient().mesh, patient().crowns
    before, after = (mesh.submesh(mesh.face_centres[:, 1] > -depth)[0] for depth in depths)
    after = after.with_vertices(parted(after.vertices, opening, 0))
    for order in 1, -1:
        result = measured(*(before, after)[::order])
        assert result["status"] == "ok"
        for tooth, place in ("canine", 3), ("first_premolar", 4):
            first, second = result[f"{tooth}_points"][::order]
            assert np.abs(first - crowns[:, place - 1])[:, :2].max() < 1.5
            assert second == pytest.approx(parted(first, opening, 0), abs=0.2)


def test_a_very_wide_interval_is_marked(monkeypatch):
    """A match that has slipped a tooth shows as a turn between the two scans' transverse directions."""
    monkeypatch.setattr(stretch, "_AXIS_DOUBT", np.radians(25))
    result = measured(affine()[0].before, affine()[0].after)
    assert result["status"] == "review" and "too uncertain" in result["reason"]


def test_two_patients_are_marked():
    result = measured(generated(0).mesh, generated(6).mesh)
    assert result["status"] == "review" and "two patients" in result["reason"]


def test_the_published_method_needs_points_and_reports_a_singular_value():
    pair, crowns = affine()[0], np.vstack([*generated(0).crowns[:, ::2], [[0, -20, -15]]])
    with pytest.raises(BadInput, match="no picked points"):
        measured(pair.before, pair.after, method="published")
    picked = transform(pair.poses[0], crowns), transform(pair.poses[1], pair.move(crowns))
    result = measured(pair.before, pair.after, method="published", landmarks=picked)
    assert result["expansion_percent"] == pytest.approx(100 * (result["singular_values"][0] - 1))
    assert result["expansion_percent"] == pytest.approx(12, abs=1)
    assert np.isnan(result["expansion_low"])


def test_a_selection_replaces_the_anatomy():
    """Only the teeth have moved, so a selection of the palate finds no change."""
    mesh = generated(0).mesh
    x, _, z = mesh.vertices.T
    after = mesh.with_vertices(mesh.vertices + np.outer(0.1 * x * np.clip((z + 9) / 3, 0, 1), [1, 0, 0]))
    palate = (z < -9) & (mesh.vertex_normals[:, 2] > 0.5)
    doc = Document({i: Layer(str(i), m, selection=palate) for i, m in enumerate((mesh, after))})
    assert get_palatal_expansion(doc)["expansion_percent"] == pytest.approx(0, abs=0.01)


def test_preparing_keeps_the_vertices_and_puts_frame_and_unit_in_the_matrix():
    pair, _ = affine()
    doc = Document({0: Layer("cast", scaled(pair.before, 1e-3))})
    result = meshing_prepare_dental_cast(doc, label="before")
    assert result["before_unit"] == "m" and result["before_base_share"] > 0.4
    assert np.abs(doc[0].mesh.vertices).max() < 1
    back = doc[0].matrix @ compose(1e-3 * np.eye(3)) @ pair.poses[0]
    assert np.allclose(back[:3, :3], np.eye(3), atol=0.06)


def test_the_maps_show_the_change_and_follow_a_moved_layer():
    mesh = generated(3).mesh
    ms = meshset(before=mesh, after=mesh)
    shapefilters.get_palatal_expansion(ms)
    ms.compute_matrix_from_scaling_or_normalization(
        axisx=1.1, axisy=1, axisz=1, uniformflag=False, freeze=False
    )
    result = shapefilters.generate_palatal_expansion_maps(ms)
    coloured = ms.mesh(result["mesh_id"])
    assert np.allclose(coloured.transformed_vertex_matrix(), mesh.vertices * [1.1, 1, 1])
    outward = mesh.vertex_normals[:, 0] * np.sign(mesh.vertices[:, 0])
    distances = coloured.vertex_scalar_array()
    assert np.nanmedian(distances[outward > 0.9]) > 1.5 and np.nanmedian(distances[outward < -0.7]) < -0.5


def test_the_maps_leave_what_the_report_draws():
    pair, _ = affine()
    doc = Document({0: Layer("a", pair.before), 1: Layer("b", pair.after)})
    generate_palatal_expansion_maps(doc)
    before, after = (marks for layer in doc.layers.values() if (marks := layer.find(Marks)))
    assert {"16", "53", "63", "26"} <= before.points.keys() & after.points.keys()
    assert [label.split()[0] for label in after.lines] == ["canine", "second", "molar"]  # One was shed.
    assert np.nanmedian(np.abs(doc.current.scalars["affine_distance"])) < 0.08


@pytest.mark.parametrize(
    ("change", "options", "reason"),
    [
        (lambda mesh: Mesh(mesh.vertices), {}, "'after': It is a point cloud"),
        (lambda mesh: scaled(mesh, 1000), {}, "'after': Its RMS radius"),
        (lambda mesh: mesh, {"unit": "m"}, "in mm, and not in m"),
        (lambda mesh: mesh, {"aftermesh": 0}, "two different layers"),
        (lambda mesh: Mesh(mesh.vertices * [-1, 1, 1], mesh.faces), {}, "mirrored"),
    ],
)
def test_bad_input_is_explained(change, options, reason):
    mesh = generated(3).mesh
    with pytest.raises(BadInput, match=reason):
        measured(mesh, change(mesh), **options)


@needs_data
def test_a_recovered_crown_does_not_hide_that_a_change_is_affine():
    rng = np.random.default_rng([1, 0, 6])
    bases = rng.choice(BASES[1:], 2)
    pair = simulate(real_arch(), "affine", rng.integers(1 << 30), bases=bases, vertices=30_000)
    result = measured(pair.before, pair.after)
    assert result["expansion_percent"] == pytest.approx(pair.expansion, abs=0.03)
