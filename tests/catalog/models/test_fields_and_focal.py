"""Fields reach the shared vertices and their maps, and a focal change stands out of a model."""

import numpy as np
import pytest
import pyvista

import shapefilters
from shapefilters.core.arrays import dots, lengths
from shapefilters.core.mesh import Mesh
from shapefilters.core.statistics.focal import _left_out_offsets, focal_map
from shapefilters.core.statistics.pca import fit_model
from shapefilters.io.meshes import write_mesh
from shapefilters.io.models import Study, write_model
from tests.cohorts import varied_shapes
from tests.shapes import random_pose, shuffled

SHAPES, FACES = varied_shapes(45)
MODEL = fit_model(SHAPES[:15], FACES)


def dented(shape, vertex, depth):
    depths = depth * np.exp(-0.5 * (lengths(shape - shape[vertex]) / 0.15) ** 2)
    return shape - depths[:, None] * Mesh(shape, FACES).vertex_normals


def focal(shape):
    return focal_map(MODEL, shape, MODEL.project(shape))


@pytest.mark.parametrize("depth", [0.08, -0.08])
def test_a_small_dent_or_sac_scores_twice_as_high_as_any_control(depth):
    controls = [focal(shape) for shape in SHAPES[15:]]
    found = focal(dented(SHAPES[15], 100, depth))
    assert found.worst == 100 and found.offsets[100] == pytest.approx(-depth, rel=0.3)
    assert abs(found.z[100]) > 2 * max(np.abs(control.z).max() for control in controls)
    assert found.p_value == 1 / 16 and 0.3 < np.mean([control.p_value for control in controls]) < 0.7


def test_a_wide_lesion_does_not_make_the_healthy_wall_stand_out():
    shape = SHAPES[15]
    away = lengths(shape - shape[100])
    sac = shape + 0.5 * np.exp(-0.5 * (away / 0.25) ** 2)[:, None] * Mesh(shape, FACES).vertex_normals
    assert focal(sac).offsets[100] == pytest.approx(0.5, rel=0.05)
    assert np.abs(focal(sac).z[away > 1]).max() < 1.5 * np.abs(focal(shape).z).max()


def test_a_place_that_was_not_seen_is_not_scored():
    shape = dented(SHAPES[15], 100, 0.08)
    seen = lengths(shape - shape[100]) > 0.5
    found = focal_map(MODEL, shape, MODEL.project(shape), seen)
    assert np.isnan(found.z[~seen]).all() and abs(found.z[found.worst]) < 6


def test_the_yardstick_is_that_of_really_leaving_each_case_out():
    others = fit_model(SHAPES[1:15], FACES)
    rebuilt = others.mesh(others.project(SHAPES[0]))
    expected = dots(SHAPES[0] - rebuilt.vertices, rebuilt.vertex_normals)
    assert _left_out_offsets(MODEL, MODEL.mesh())[:, 0] == pytest.approx(expected, abs=2e-5)


def test_projection_saves_the_registered_mesh_with_its_map_and_its_fields(tmp_path):
    write_model(tmp_path / "model.h5", Study(MODEL))
    case = shuffled(Mesh(dented(SHAPES[15], 100, -0.1), FACES)).transformed(pose := random_pose(1))
    write_mesh(tmp_path / "new.vtp", case, scalars={"wss": case.vertices[:, 0]})
    (tmp_path / "a.mlx").write_text(
        '<FilterScript><filter name="Shape: Project on Shape Model"/></FilterScript>'
    )
    values = {"model": tmp_path / "model.h5", "meshformat": "vtp"}
    run = shapefilters.run_pipeline(tmp_path / "a.mlx", tmp_path / "new.vtp", tmp_path / "out", values=values)
    (saved,) = map(pyvista.read, run.folder.glob("*registered.vtp"))
    assert np.array_equal(saved.regular_faces, FACES) and not list(run.folder.glob("*.ply"))
    assert saved["wss"] == pytest.approx(saved.points[:, 0], abs=0.02)
    row = run.cases.loc["new"]
    assert np.abs(saved["focal"]).max() == pytest.approx(row["focal_score"]) and row["focal_distance"] > 0
    place = row[["focal_x", "focal_y", "focal_z"]].to_numpy(float)
    assert lengths(place - (pose @ [*SHAPES[15, 100], 1])[:3]) < 0.2


def test_a_run_in_vtp_maps_its_fields_and_opens_again(tmp_path):
    for k, shape in enumerate(SHAPES[:4]):
        fields = {"thickness": k + 0.1 * SHAPES[0, :, 2]} if k else {}
        write_mesh(
            tmp_path / "in" / f"{k}.vtp", Mesh(shape, FACES).transformed(random_pose(k)), scalars=fields
        )
    values = {"meshformat": "vtp", "permutations": 19, "samples": 20}
    out = shapefilters.run_pipeline("gpsa", tmp_path / "in", tmp_path / "out", values=values).folder
    assert {path.parent.name for path in out.glob("[!.]*/*.ply")} <= {"project"}  # MeshLab reads no VTP.
    run = shapefilters.open_run(out)
    thickness = run.fields["thickness"]
    assert np.isnan(thickness[0]).all() and run.shapes.shape[:2] == thickness.shape
    assert np.array_equal(pyvista.read(out / "registered" / "2.vtp")["thickness"], thickness[2], True)
    mean, sd = (pyvista.read(out / "shapes" / f"thickness_{name}.vtp") for name in ("mean", "sd"))
    assert mean["thickness_mean"] == pytest.approx(thickness[1:].mean(axis=0))
    assert sd["thickness_sd"] == pytest.approx(1, abs=0.03) and (sd["cases"] == 3).all()
