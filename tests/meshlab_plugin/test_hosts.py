"""Each built-in pipeline gives the same numbers in direct calls, a replay, real MeshLab and a run."""

from contextlib import chdir
from functools import cache

import numpy as np
import pandas as pd
import pymeshlab
import pytest

import shapefilters
from shapefilters.io.meshes import read_mesh, write_mesh
from shapefilters.io.models import write_model
from shapefilters.io.scripts import read_script, write_script
from shapefilters.pipelines.demos._aortas import random_aorta
from shapefilters.pipelines.demos.virtual_cohort import aorta_model
from shapefilters.pipelines.plan import built_in_pipelines, load_pipeline, mesh_roles, with_settings
from shapefilters.session.adapter import case_in, mesh_ids
from shapefilters.session.steps import Step
from tests.meshlab_plugin import scenes
from tests.shapes import random_pose

_SMALL = "targetvertices=2500", "templatevertices=2500", "maxrounds=1", "samples=20"


def aortas(folder):
    """The first is short, so that the others are cut by the cohort's choice and not by their own."""
    walls = [random_aorta(k, voxel=1.6, descending=length).mesh() for k, length in enumerate((85, 150, 150))]
    walls[1] = walls[1].with_vertices(walls[1].vertices / 1000)
    return {f"wall{k}": wall.transformed(random_pose(k, 0.1)) for k, wall in enumerate(walls)}, _SMALL


def model(folder):
    write_model(folder / "model.h5", study := aorta_model(vertices=1500))
    return {"model": study.model.mesh()}, (f"generate_model_samples.model={folder / 'model.h5'}", "count=2")


STUDIES = {
    "aorta_ssm": aortas,
    "gpsa": lambda folder: (scenes.crown_cohort(folder, 4), ("samples=20", "removesize=false")),
    "palatal_expansion": lambda folder: (scenes.cast_pair(), ()),
    "vessel_ssm": lambda folder: ({f"fork{k}": scenes.raw_fork(k) for k in range(3)}, _SMALL),
    "virtual_cohort": model,
}


def opened(kind, files):
    ms = kind()
    for file in files:
        ms.load_new_mesh(str(file))
    return ms


def called_directly(ms, steps):
    """As a user's script does it: a filter of one case on each visible layer in turn."""
    for step in steps:
        visible = [i for i in mesh_ids(ms) if ms.is_mesh_visible(i) and case_in(ms, i)]
        for mesh_id in [None] if step.cohort or mesh_roles(steps) else visible:
            if mesh_id is not None:
                ms.set_current_mesh(mesh_id)
            # A layer whose faces changed has a new id here, so a pair's two scans are found by their labels.
            roles = {ms.mesh(i).label(): i for i in reversed(mesh_ids(ms))}
            ids = {
                key: roles[f"{mesh_roles(steps)[place]}.ply"]
                for key, place in Step(step.name, step.complete_values).layer_ids.items()
            }
            getattr(shapefilters, step.name)(ms, **{**step.values, **ids})


def numbers_in(folder, names):
    return {name: pd.read_csv(folder / name).select_dtypes("number") for name in names}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    @cache
    def made(pipeline):
        """The input files, the steps, the script that Python records, and the tables of a run."""
        folder = tmp_path_factory.mktemp(pipeline)
        meshes, settings = STUDIES[pipeline](folder)
        files = [folder / f"{name}.ply" for name in meshes]
        for file, mesh in zip(files, meshes.values(), strict=True):
            write_mesh(file, scenes.single(mesh))
        steps = with_settings(load_pipeline(pipeline), settings)
        write_script(folder / "steps.mlx", [step.entry() for step in steps])
        run = shapefilters.run_pipeline(folder / "steps.mlx", files, folder / "run")
        (folder / "python").mkdir()
        with chdir(folder / "python"):
            called_directly(ms := opened(shapefilters.MeshSet, files), steps)
        ms.save_filter_script(folder / "recorded.mlx")
        tables = [path.relative_to(folder / "python") for path in (folder / "python").rglob("*.csv")]
        assert tables
        return folder, files, steps, numbers_in(run.folder, tables)

    return made


def assert_same(folder, expected, share):
    """Each column of each table, to a share of the largest number in that column."""
    for name, found in numbers_in(folder, expected).items():
        assert list(found) == list(expected[name]), name
        for title, column in expected[name].items():
            room = share * np.nan_to_num(column.abs().max()) + 1e-9
            np.testing.assert_allclose(found[title], column, rtol=0, atol=room, err_msg=f"{name}: {title}")


@pytest.mark.parametrize("pipeline", built_in_pipelines())
@pytest.mark.parametrize("host", ["methods", "functions", "recorded.mlx", "steps.mlx"])
def test_python_gives_the_numbers_of_a_run(study, pipeline, host, tmp_path):
    folder, files, steps, expected = study(pipeline)
    with chdir(tmp_path):
        if host == "functions":
            called_directly(opened(pymeshlab.MeshSet, files), steps)
        elif host != "methods":
            (ms := opened(shapefilters.MeshSet, files)).load_filter_script(folder / host)
            ms.apply_filter_script()
    assert_same(folder / "python" if host == "methods" else tmp_path, expected, 1e-6)


@pytest.mark.parametrize("pipeline", built_in_pipelines())
def test_meshlab_gives_the_numbers_of_a_run(study, pipeline, meshlab, tmp_path):
    folder, files, _, expected = study(pipeline)
    meshlab(**{file.stem: read_mesh(file) for file in files}).replay(read_script(folder / "recorded.mlx"))
    assert_same(tmp_path, expected, 1e-6)
