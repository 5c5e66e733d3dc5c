"""What a report holds, and what it must not."""

import base64
import json
import re
from types import SimpleNamespace

import numpy as np
import pymeshlab
import pytest

from shapefilters.core.mesh import Mesh
from shapefilters.core.search import Tree
from shapefilters.pipelines.columns import used_columns
from shapefilters.pipelines.report.parts import curve
from shapefilters.pipelines.report.views import color_map, packed, thinned
from shapefilters.pipelines.wording import heading_of, headlines
from tests.commands import cases
from tests.reports import SECRETS
from tests.shapes import blob, random_pose


def unpacked(low, step, width, codes):
    steps, value, shift = [], 0, 0
    for byte in base64.b64decode(codes):
        value, shift = value + (byte % 128 << shift), shift + 7
        if byte < 128:
            steps.append(-(value + 1) // 2 if value % 2 else value // 2)
            value = shift = 0
    levels = np.cumsum(np.reshape(steps, (-1, width)), axis=0)
    return np.where(levels < 0, np.nan, low + step * levels)


def view_in(out, name):
    page = (out / "report.html").read_text("utf-8")
    return json.loads(re.search(f'id="view-{name}">(.*?)</script>', page)[1])


def placed(view, surface):
    matrix = np.reshape(surface["matrix"], (3, 4))
    return unpacked(**view["geometries"][surface["geometry"]]["vertices"]) @ matrix[:, :3].T + matrix[:, 3]


def test_what_is_sent_on_gives_no_one_away(study):
    assert SECRETS[0] in (study / "cases.csv").read_text("utf-8")
    for path in [study / "report.html", study / "project.mlp", *(study / "figures").iterdir()]:
        text = path.read_text("utf-8")
        assert not [secret for secret in (*SECRETS, str(study.parent)) if secret in text], path.name


def test_the_saved_table_keeps_each_correction_and_no_column_that_nothing_read():
    corrections = ["inlet", "branches", "inlet_cut", "descending_cut", "left_limb"]
    row = dict.fromkeys([*corrections, "label", "unit"], "1")
    case = SimpleNamespace(source=SimpleNamespace(metadata=row), findings=SimpleNamespace(figures={}))
    assert used_columns(SimpleNamespace(stages=[], cases=[case])) == corrections


def test_a_length_that_the_cuts_have_set_is_no_main_figure():
    whole = ["diameter_max", "centerline_length"]
    assert (headlines(whole), headlines([*whole, "modelled_to_position"])) == (whole, ["diameter_max"])


def test_the_methods_tell_only_what_happened(study, demo):
    def methods(out):
        return re.search(r"<h2>Methods</h2>\s*<p>(.*?)</p>", (out / "report.html").read_text("utf-8"))[1]

    assert "99 permutations" in methods(study)
    assert "rest on 6 of 8 cases" in methods(study) and "rest on" not in methods(demo("aorta_ssm"))
    assert not re.search("remeshed|Debris|Landmarks", methods(study))
    assert not re.search("staircase|hollow", methods(demo("aorta_ssm")))


def test_each_fit_is_drawn_on_its_input_and_all_in_one_pose(demo):
    out, fits = demo("aorta_ssm"), []
    for place in range(3):  # In three units and poses.
        view = view_in(out, f"case-{place}")
        fit, given = next(scene for scene in view["scenes"] if scene["name"] == "Input and fit")["surfaces"]
        fits.append(placed(view, fit))
        assert np.median(Tree(placed(view, given)).nearest(fits[-1]).distance) < 1.5  # In mm.
    assert all(np.median(Tree(fits[0]).nearest(fit).distance) < 8 for fit in fits)


def test_an_aneurysm_stands_out_of_the_controls(demo):
    painting = view_in(demo("aorta_ssm"), "map-0")["scenes"][0]["surfaces"][0]["map"]
    assert painting["title"] == "Outward difference: aneurysm less control (mm)"
    assert (
        painting["signed"] and painting["range"][1] > 5 and painting["range"][1] > -2 * painting["range"][0]
    )


def test_a_field_far_from_zero_uses_the_whole_scale():
    pressure, distance = (color_map(np.linspace(low, 13_000, 50), "") for low in (12_000, 1000))
    assert (pressure["floor"], distance["floor"]) == (12_000, 0)


def test_a_thinned_curve_keeps_its_peak():
    diameters = 20.0 + 30 * (np.arange(1000) == 507)
    assert len((few := curve("a", np.arange(1000), diameters, among=2000)).x) < 30 and max(few.y) == 50


def test_packed_numbers_come_back():
    values = np.random.default_rng(0).normal(-40, 1e-3, (500, 3))
    values[7, 1] = np.nan
    np.testing.assert_allclose(unpacked(**packed(values)), values, rtol=0, atol=1e-6)


def test_thinning_keeps_the_two_sides_of_a_thin_bone():
    ball = blob(5)
    plate = Mesh(ball.vertices * [1, 1, 0.01], ball.faces).transformed(random_pose(0))
    mesh, kept = thinned(plate, 1000)
    assert 700 < len(mesh.vertices) < 1500 and mesh.area == pytest.approx(plate.area, rel=0.1)
    assert np.abs(plate.vertices[kept] - mesh.vertices).max() < 0.1 * plate.radius


@pytest.mark.parametrize(
    ("key", "heading"),
    [
        ("ascending_diameter_max", "Largest ascending diameter (mm)"),
        ("affine_error_variance", "Affine error variance (mm²)"),
        ("curvature_mean", "Mean curvature (1/mm)"),
        ("descending_tortuosity", "Descending tortuosity"),
        ("error_df", "Error degrees of freedom"),
        ("growth_max_per_year", "Largest growth per year (mm)"),
        ("area_dropped", "Area dropped"),
        ("before_unit", "Unit of the before file"),
    ],
)
def test_a_heading_has_the_figures_own_unit(key, heading):
    assert heading_of(key, "mm") == heading


@pytest.mark.parametrize("pipeline", ["aorta_ssm", "gpsa", "palatal_expansion"])
def test_the_project_opens_in_plain_meshlab_with_its_layers_on_one_another(demo, pipeline):
    ms = pymeshlab.MeshSet()
    ms.load_project(str(demo(pipeline) / "project.mlp"))
    meshes = [ms[i] for i in range(ms.mesh_number())]
    assert all(any(mesh.label().startswith(name) for mesh in meshes) for name in cases(demo(pipeline)))
    assert [mesh.has_vertex_color() for mesh in meshes if mesh.is_visible()] == [True]
    shown = Mesh(ms.current_mesh().transformed_vertex_matrix(), ms.current_mesh().face_matrix())
    for mesh in (mesh for mesh in meshes if mesh.face_number()):
        assert np.median(Tree(shown).nearest(mesh.transformed_vertex_matrix()).distance) < 0.25 * shown.radius
