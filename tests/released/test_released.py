"""What users stored with a release opens whole in every later one. The files here are never rewritten."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import shapefilters
from shapefilters.io.meshes import read_mesh
from shapefilters.io.models import read_model
from shapefilters.io.scripts import read_script
from shapefilters.session.steps import read_steps, step_named

HERE = Path(__file__).parent


@pytest.mark.parametrize("path", sorted(HERE.glob("*.mlx")), ids=lambda path: path.name)
def test_a_saved_pipeline_keeps_every_step_and_value(path):
    for entry, step in zip(read_script(path), read_steps(path), strict=True):
        stored = {param.attributes["name"]: param.attributes["value"] for param in entry.params}
        again = {param.attributes["name"]: param.attributes["value"] for param in step.entry().params}
        assert step.entry().name == entry.name and stored.items() <= again.items()


def test_a_model_of_format_1_opens_with_its_recipe():
    study = read_model(HERE / "model-1.h5")
    assert (len(study.names), study.unit, len(study.ends.names)) == (3, "mm", 5)
    assert study.template.shape == study.model.mean.shape
    assert np.allclose(study.model.scores.var(axis=0, ddof=1), study.model.variances)
    for stored in study.steps:
        assert stored["values"].items() <= step_named(stored["filter"]).spec.check(stored["values"]).items()


def test_a_model_of_format_2_opens_with_its_recipe():
    study = read_model(HERE / "model-2.h5")
    assert (study.model.case_count, study.names, study.unit, len(study.ends.names)) == (5, (), "mm", 5)
    assert study.model.mean.shape == (1500, 3) and len(study.model.variances) == 4
    for stored in study.steps:
        assert stored["values"].items() <= step_named(stored["filter"]).spec.check(stored["values"]).items()


@pytest.mark.parametrize("release", ["0.2", "0.3"])
def test_a_run_opens_with_its_mirroring_and_scaling_and_can_be_run_again(release, tmp_path):
    """Four generated bones, of which the last is of the other side. It lacks its report and stored work."""
    shutil.unpack_archive(HERE / f"run-{release}.zip", tmp_path)
    run = shapefilters.open_run(out := tmp_path / f"run-{release}")
    assert run.names == [f"bone{k}" for k in range(4)] and list(run.cases["side"]) == list("rrrl")
    for name, shape in zip(run.names, run.shapes, strict=True):
        own = read_mesh(out / "registered" / f"{name}.ply").vertices
        motion, misfit, *_ = np.linalg.lstsq(np.column_stack([own, np.ones(len(own))]), shape)
        assert misfit.max() < 1e-9 and (np.linalg.det(motion[:3]) < 0) == (name == "bone3")
    scores = run.table("scores.csv").set_index("name")
    np.testing.assert_allclose(run.meshset().generate_shape_model()["scores"], scores, atol=1e-5)

    steps, others = (
        shutil.copy(out / "pipeline.mlx", tmp_path),
        shutil.copytree(out / "registered", tmp_path / "x"),
    )
    with pytest.raises(shapefilters.BadInput, match="other cases"):
        shapefilters.run_pipeline("gpsa", others, out)
    again = shapefilters.run_pipeline(steps, tmp_path / "scans", out, metadata=tmp_path / "table.csv")
    assert again.names == run.names and list(again.cases["mirrored"]) == ["no", "no", "no", "yes"]
    assert not list(out.rglob("*edited*"))
