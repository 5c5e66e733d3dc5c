"""Samples are valid surfaces of the right distribution, and a solver gets them closed and named."""

from dataclasses import replace

import numpy as np
import pymeshlab
import pytest
import pyvista
import trimesh

from shapefilters.catalog.models.sample_filters import generate_model_samples
from shapefilters.catalog.models.samples import Untangled
from shapefilters.catalog.models.solver_filters import save_solver_surfaces
from shapefilters.catalog.models.wishes import limits_in
from shapefilters.catalog.vessels.measure_filters import get_vessel_measures
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.mesh.quality import folds
from shapefilters.core.statistics.pca import fit_model
from shapefilters.core.statistics.sampling import Forecast
from shapefilters.core.vessels.openings import is_pinched
from shapefilters.document import Document
from shapefilters.io.meshes import read_mesh
from shapefilters.io.models import Study, write_model
from shapefilters.layers import Layer
from shapefilters.pipelines.demos.virtual_cohort import aorta_model
from tests.commands import cases
from tests.shapes import random_pose, sphere, tube

NAMES = ["wall", "inlet", "descending", "brachiocephalic", "left_carotid", "left_subclavian"]


@pytest.fixture(scope="module")
def study():
    return aorta_model(vertices=2500)


def sampled(study, layers=(), **values):
    doc = Document(dict(enumerate(layers)))
    doc.side[Study] = study
    result = generate_model_samples(doc, **values)
    return doc, result, [doc[i] for i in result["mesh_ids"]]


def crossings(mesh):
    ms = pymeshlab.MeshSet()
    ms.add_mesh(pymeshlab.Mesh(mesh.vertices, mesh.faces))
    ms.compute_selection_by_self_intersections_per_face()
    return ms.current_mesh().selected_face_number()


def saved(folder, *layers, **values):
    doc = Document(dict(enumerate(layers)))
    doc.folder = folder
    save_solver_surfaces(doc, **values)
    return doc.findings, cases(folder, "openings.csv", "opening") if (
        folder / "openings.csv"
    ).exists() else {}


def test_the_demo_gives_watertight_walls_with_flat_named_caps(demo):
    out = demo("virtual_cohort")
    rows = cases(out)
    assert len(rows) == 10 and {"coefficient_11", "ascending_diameter"} <= rows["sample_1"].keys()
    first, last = (pyvista.read(out / "cfd" / f"sample_{k}.vtp") for k in (1, 10))
    assert np.array_equal(first.faces, last.faces) and last.n_open_edges == 0 and last.is_manifold
    assert not crossings(Mesh(last.points, last.regular_faces))
    wall = read_mesh(out / "walls" / "sample_10.ply")
    assert np.allclose(last.points[: len(wall.vertices)], wall.vertices, atol=1e-6)
    solids = trimesh.load(out / "cfd" / "sample_10.stl").geometry
    whole = trimesh.Trimesh(**trimesh.triangles.to_kwargs(np.vstack([s.triangles for s in solids.values()])))
    assert list(solids) == NAMES and whole.is_volume
    assert whole.volume == pytest.approx(float(rows["sample_10"]["lumen_volume"]), rel=1e-6)
    for name, row in cases(out, "openings.csv", "opening").items():
        centre, normal = ([float(row[f"{what}_{x}"]) for x in "xyz"] for what in ("centre", "normal"))
        cap = solids[name]
        assert (
            np.abs((cap.vertices - centre) @ normal).max() < 1e-4 and (cap.face_normals @ normal > 0.99).all()
        )
        assert cap.area == pytest.approx(float(row["area"]), rel=1e-5) and np.allclose(
            cap.centroid, centre, atol=1e-4
        )
        assert (last["ModelFaceID"] == int(row["ModelFaceID"])).sum() == len(cap.faces)


def test_shapes_that_cross_themselves_are_drawn_again_and_the_narrowing_is_told():
    ball = sphere(2)
    dent = np.exp(-(ball.vertices[:, :2] ** 2).sum(axis=1) / 0.5) * (ball.vertices[:, 2] > 0)
    flat = ball.vertices * [1, 1, 0.5]
    shapes = np.array([flat + np.outer(depth * dent, [0, 0, 1]) for depth in (-0.9, 0, 0.9)])
    doc, result, layers = sampled(Study(fit_model(shapes, ball.faces)), count=60)
    assert not any(len(folds(layer.mesh)) or crossings(layer.mesh) for layer in layers)
    assert result["redrawn"] > 3 and result["spread_kept"][0] < 0.9 and "vary less" in result["notes"][-1]
    assert {found.status for found in doc.findings.values()} == {"ok"}


def test_shapes_lie_in_the_ranges_as_a_real_case_would_be_measured(study):
    doc, _, layers = sampled(study, count=3, measures="ascending_diameter 38 to 41; tortuosity > 0.5")
    for layer in layers:
        traced, noted = (
            get_vessel_measures(Document({0: Layer("a", layer.mesh)})),
            doc.findings[layer.name].figures,
        )
        assert 38 <= noted["ascending_diameter"] <= 41
        for name in "ascending_diameter_max", "arch_diameter_max", "caliper_max", "centerline_length":
            assert noted[name] == pytest.approx(traced[name], abs=0.4)
        for name in "ascending_length", "arch_length":
            assert noted[name] == pytest.approx(traced[name], abs=1.5)
    with pytest.raises(BadInput, match=r"ascending_diameter is .* SD away"):
        sampled(
            replace(study, model=replace(study.model, variances=study.model.variances / 100)),
            measures="ascending_diameter>45",
        )


def test_aimed_draws_are_those_that_plain_rejection_keeps():
    rng, slopes = np.random.default_rng(0), np.array([[1.0, 1, 0, 0], [1, 0, 0.5, 0]])
    limits, free = np.array([[1, 3], [-np.inf, 0.5]]), rng.standard_normal((100_000, 4))
    plain = free[(np.clip(free @ slopes.T, *limits.T) == free @ slopes.T).all(axis=1)]
    aimed = Forecast.fit(free[:20], free[:20] @ slopes.T, 20).draws_within(limits, 3000, rng)
    assert np.allclose(aimed.mean(axis=0), plain.mean(axis=0), atol=0.07)
    assert np.allclose(np.cov(aimed.T), np.cov(plain.T), atol=0.1)


@pytest.mark.parametrize("text", ["d=4.5..55", "D: 4,5 - 55 mm", "d 4.5 55", "d=4.5:55", "d>=4.5, d<55"])
def test_a_range_is_read_as_people_write_it(text):
    assert limits_in(text, ["d"]) == {"d": (4.5, 55)}


@pytest.mark.parametrize("text", ["d=45", "d=55..45", "e=1..2", "45..55"])
def test_a_range_that_says_nothing_is_refused(text):
    with pytest.raises(BadInput):
        limits_in(text, ["d"])


def test_a_group_is_drawn_with_its_own_mean_and_spread():
    ball, radii = sphere(1), np.array([1.0, 1.1, 1.2, 2.0, 2.2, 2.4])
    study = Study(fit_model(radii[:, None, None] * ball.vertices, ball.faces), tuple("abcdef"))
    layers = [Layer(n, ball, case=n, metadata={"kind": "Big" if n > "c" else "small"}) for n in "abcdef"]
    drawn = [layer.mesh.radius for layer in sampled(study, layers, count=150, group="big")[2]]
    assert (np.mean(drawn), np.std(drawn)) == pytest.approx((2.2, 0.2), abs=0.04)
    with pytest.raises(BadInput, match="Did you mean 'small'"):
        sampled(study, layers, group="kind=smal")


def test_a_wavy_tube_is_flattened_extended_and_converted(tmp_path):
    pipe = tube(radius=10, length=60)
    x, y, z = pipe.vertices.T
    pose = random_pose(2) @ np.diag([-1, 1, 1, 1])
    layer = Layer("a", Mesh(np.column_stack([1.2 * x, y / 1.2, z + x * y / 50]), pipe.faces), pose, case="a")
    layer = layer.with_side(NamedEnds(("inlet", "out"), np.array([[0, 0, 0], [0, 0, 60.0]])))
    found, rows = saved(tmp_path, layer, unit="m", inputunit="mm", inletextension=2, outletextension=3)
    area = 16 * 100 * np.sin(np.pi / 16)
    diameter, closed = np.sqrt(4 * area / np.pi), read_mesh(tmp_path / "cfd" / "a.stl")
    assert found["a"].status == "ok" and not closed.rims and not crossings(closed)
    assert closed.volume == pytest.approx(1e-9 * area * (60 + 5 * diameter), rel=0.002)
    assert float(rows["out"]["area"]) == pytest.approx(1e-6 * area)
    centre = [float(rows["inlet"][f"centre_{axis}"]) for axis in "xyz"]
    assert centre == pytest.approx((pose @ [0, 0, -2 * diameter, 1])[:3] / 1000, abs=1e-6)


def test_a_registered_wall_in_metres_gets_the_names_of_its_anatomy(study, tmp_path):
    wall = study.model.mesh(study.model.scores[0])
    layer = Layer("a", wall.transformed(np.diag([1e-3] * 3 + [1]) @ random_pose(1)), case="a")
    found, rows = saved(tmp_path, layer, Layer("b", sphere(), case="b"))
    assert (found["a"].status, found["b"].status, list(rows)) == ("ok", "failed", NAMES[1:])
    areas = [float(row["area"]) for row in rows.values()]
    assert np.argsort(areas).tolist() == [3, 4, 2, 1, 0] and 300 < areas[1] < 460


def test_a_runs_registered_walls_have_its_names_and_units_though_no_anatomy_shows(tmp_path):
    pipe = tube(radius=10, length=60)
    ends = NamedEnds(("inlet", "iliac"), np.array([[0, 0, 60.0], [0, 0, 0]]))
    shapes = np.array([pipe.vertices * [k, k, 1] for k in (0.9, 1.1)])
    write_model(tmp_path / "model.h5", Study(fit_model(shapes, pipe.faces), unit="mm", ends=ends))
    (tmp_path / "cases.csv").write_text("name,unit\na,cm\n")
    layer = Layer("a", pipe.with_vertices(shapes[0] / 10), path=tmp_path / "registered" / "a.ply", case="a")
    found, rows = saved(tmp_path, layer)
    assert found["a"].status == "ok" and list(rows) == ["inlet", "iliac"]
    assert float(rows["inlet"]["centre_z"]) == pytest.approx(60)


def test_an_extension_that_would_cross_the_vessel_is_shortened(tmp_path):
    pipe = tube(radius=3, length=1.6 * np.pi, around=16, along=60)
    x, y, angle = pipe.vertices.T
    ring = Mesh(np.column_stack([(20 + x) * np.cos(angle), y, (20 + x) * np.sin(angle)]), pipe.faces)
    found, _ = saved(
        tmp_path, Layer("a", ring, case="a"), inputunit="mm", inletextension=6, outletextension=6
    )
    assert "had room for" in found["a"].reason and not crossings(read_mesh(tmp_path / "cfd" / "a.vtp"))


def test_an_extension_is_checked_against_a_wall_that_is_known_to_be_untangled(tmp_path):
    pipe = tube(radius=3, length=1, around=16, along=120)
    x, y, along = pipe.vertices.T
    angle, coil = 2.3 * np.pi * along, 15 + 20 * along + x
    spiral = Mesh(np.column_stack([coil * np.cos(angle), y, coil * np.sin(angle)]), pipe.faces)
    ends = NamedEnds(("inlet", "out"), spiral.vertices[[0, -1]])
    found, _ = saved(
        tmp_path, Layer("a", spiral, case="a").with_side(ends, Untangled()), inputunit="mm", inletextension=8
    )
    assert "had room for" in found["a"].reason and not crossings(read_mesh(tmp_path / "cfd" / "a.vtp"))


def test_a_rim_that_turns_back_is_pinched_and_a_long_oval_is_not():
    angles = np.linspace(0, 2 * np.pi, 30, endpoint=False)
    oval = np.column_stack([4 * np.cos(angles), np.sin(angles), 0 * angles])
    assert not is_pinched(oval) and is_pinched(oval[[1, 0, *range(2, 30)]])
