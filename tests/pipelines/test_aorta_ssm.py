"""The aorta workflow, from raw files to the model and back."""

import json
import re

import igl
import numpy as np
import pytest

from shapefilters.core.mesh.quality import folds, self_intersections
from shapefilters.core.units import MILLIMETRES
from shapefilters.io.meshes import read_mesh, write_mesh
from shapefilters.io.models import read_model
from shapefilters.pipelines.plan import built_in_pipelines
from tests.commands import cases, command, record
from tests.data import DATA, needs_data
from tests.shapes import blob, random_pose, shuffled


def gaps(points, mesh):
    return np.sqrt(igl.point_mesh_squared_distance(points, mesh.vertices, mesh.faces)[0])


def assert_fits(out, name, row, raw, raw_limit=0.05):
    """The registered mesh is clean, and lies on the homogenised and the raw wall, in their frame and unit."""
    registered, wall = (read_mesh(out / folder / f"{name}.ply") for folder in ("registered", "homogenised"))
    millimetres = MILLIMETRES[row["unit"]]
    there, back = millimetres * gaps(registered.vertices, wall), millimetres * gaps(wall.vertices, registered)
    assert (there.mean() + back.mean()) / 2 <= 0.03 and max(there.max(), back.max()) <= 1
    assert float(row["mean_distance"]) == pytest.approx((there.mean() + back.mean()) / 2, rel=0.05)
    assert millimetres * gaps(registered.vertices, raw).mean() <= raw_limit
    assert (
        len(registered.rims) == 5 and not len(folds(registered)) and not self_intersections(registered).any()
    )
    assert np.array_equal(registered.faces, read_model(out / "model.h5").model.faces)


def test_the_demo_fits_every_wall_and_finds_the_aneurysms(demo):
    out = demo("aorta_ssm")
    for name, row in cases(out).items():
        assert_fits(out, name, row, read_mesh(next((out / "demo-inputs").glob(f"{name}.*"))))
    diameters = {name: float(row["diameter_max"]) for name, row in cases(out).items()}
    assert all(name.startswith("aneurysm") for name in sorted(diameters, key=diameters.get)[4:])
    (template,) = (
        stage["results"] for stage in record(out)["stages"] if "template_moves" in stage.get("results", {})
    )
    assert template["template_moves"][-1] < 0.1


def test_the_model_keeps_the_clip_lengths_and_no_path(demo):
    study = read_model(demo("aorta_ssm") / "model.h5")
    (clip,) = (step["values"] for step in study.steps if step["filter"] == "meshing_clip_vessel_branches")
    assert study.unit == "mm" and not study.scaled and "demo-inputs" not in json.dumps(study.steps)
    assert clip["referencehandedness"] == 0  # The demo's arches are flat.
    assert [float(row["trunklength"]) for row in cases(demo("aorta_ssm")).values()] == pytest.approx(
        [clip["trunklength"]] * 8
    )


@pytest.mark.parametrize(("pipeline", "scale"), [("aorta_ssm", 10), ("gpsa", 1.2)])
def test_a_raw_case_in_another_pose_is_projected_on_its_own_scores(demo, tmp_path, pipeline, scale):
    out = demo(pipeline)
    study = read_model(out / "model.h5")
    raw = read_mesh(next(path for path in (out / "demo-inputs").rglob(f"{study.names[1]}.ply")))
    write_mesh(tmp_path / "new.ply", shuffled(raw).transformed(random_pose(3) @ np.diag([scale] * 3 + [1])))
    done = command(
        "apply",
        "generate_projection_on_model",
        tmp_path / "new.ply",
        "-o",
        tmp_path / "out",
        "--set",
        f"model={out / 'model.h5'}",
    )
    assert done.returncode == 0, done.stderr
    row, spread = cases(tmp_path / "out")["new"], np.sqrt(study.model.variances)
    assert [float(row[f"pc{k}"]) for k in (1, 2)] == pytest.approx(
        study.model.scores[1, :2], abs=0.1 * spread[1]
    )
    assert float(row["reconstruction_error"]) < 0.1 * np.sqrt(
        study.model.variances.sum() / len(study.model.mean)
    )
    (saved,) = (tmp_path / "out").glob("*projection.ply")
    assert (
        gaps(read_mesh(saved).vertices, read_mesh(tmp_path / "new.ply")).mean()
        < 0.005 * read_mesh(saved).radius
    )


def test_the_branches_alone_can_be_judged(demo, tmp_path):
    out = demo("aorta_ssm")
    command(
        "apply",
        "get_model_quality",
        out / "model.h5",
        "-o",
        tmp_path,
        "--set",
        "region=branches",
        "--set",
        "table=q.csv",
    )
    branches, whole = cases(tmp_path, "q.csv", "modes"), cases(out, "quality.csv", "modes")
    assert branches.keys() == whole.keys() and branches["2"]["generalisation"] != whole["2"]["generalisation"]


def test_a_stage_can_be_removed_and_a_stock_filter_inserted(demo, tmp_path):
    text = built_in_pipelines()["aorta_ssm"].read_text()
    stock = """<filter name="Remeshing: Isotropic Explicit Remeshing">
        <Param name="TargetLen" value="0.9%"/><Param name="Iterations" value="4"/></filter>"""
    text, count = re.subn(r'<filter name="Shape: (Vessel Centerline|Align Cohort Rigidly)"/>', "", text)
    (tmp_path / "mine.mlx").write_text(text.replace('<filter name="Shape: Remesh by Clustering"/>', stock))
    walls = sorted((demo("aorta_ssm") / "demo-inputs").glob("control_*"))[:3]
    write_mesh(tmp_path / "kidney.ply", blob().transformed(np.diag([40, 40, 40, 1])))
    done = command(
        "run",
        tmp_path / "mine.mlx",
        *walls,
        tmp_path / "kidney.ply",
        "-o",
        tmp_path / "out",
        "--set",
        "templatevertices=5000",
    )
    rows = cases(tmp_path / "out")
    assert (
        count == 2
        and done.returncode == 1
        and [row["status"] for row in rows.values()] == ["ok"] * 3 + ["failed"]
    )
    assert (
        "vertices" not in rows["control_1"]
        and len(read_mesh(tmp_path / "out/homogenised/control_1.ply").vertices) < 10_000
    )
    assert len(read_model(tmp_path / "out" / "model.h5").names) == 3


@needs_data
def test_real_walls_of_infants_and_adults_make_one_model(tmp_path):
    done = command("run", "aorta_ssm", DATA / "aorta" / "real", "-o", tmp_path)
    assert done.returncode == 0, done.stderr
    for path in (DATA / "aorta" / "real").iterdir():
        row = cases(tmp_path)[path.stem]
        third_of_a_voxel = 0.84375 / 3
        assert_fits(
            tmp_path, path.stem, row, read_mesh(path), third_of_a_voxel if row["smoothed"] == "yes" else 0.05
        )
