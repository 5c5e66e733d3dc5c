"""A run as an object, from Python and from its folder."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import shapefilters
from shapefilters.core.mesh import Mesh
from shapefilters.io.meshes import read_mesh, write_mesh
from tests.cohorts import varied_shapes
from tests.commands import script
from tests.shapes import random_pose

NAMES = ["007", "=b", "NA", "d", "e", "f"]
STEPS = [
    ("compute_matrix_by_generalised_procrustes", {"scaling": "true"}),
    ("generate_shape_model", {"table": "scores.csv"}),
    ("save_shape_model", {}),
]


def assert_principal_components(run, table):
    """An independent PCA of the shapes gives the scores, but for each mode's sign."""
    rows = run.shapes.reshape(len(run.shapes), -1)
    u, s, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    modes = table.shape[1]
    np.testing.assert_allclose(abs(u * s)[:, :modes], abs(table.to_numpy()), atol=1e-5 * s[0])
    np.testing.assert_allclose(run.scores, table, atol=1e-6 * s[0])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    shapes, faces = varied_shapes(6, subdivisions=2)
    for k, (name, shape) in enumerate(zip(NAMES, shapes, strict=True)):
        mesh = Mesh(shape * (1 + k / 10), faces).transformed(random_pose(k))
        write_mesh(folder / "scans" / f"{name}.ply", mesh, scalars={"wss": np.arange(len(shape)) + k})
    script(folder / "p.mlx", *STEPS)
    return folder


def test_a_run_from_python_gives_what_its_model_saw(study, tmp_path):
    table = pd.DataFrame({"name": NAMES, "age": range(6), "include": ["yes"] * 5 + ["no"]})
    run = shapefilters.run_pipeline(study / "p.mlx", study / "scans", out=tmp_path, metadata=table)
    assert list(run.cases.index) == NAMES and run.names == NAMES[:5] == list(run.scores.index)
    assert list(run.cases["age"]) == list(range(6)) and set(run.cases["reason"]) > {"Excluded by the table."}
    assert_principal_components(run, run.table("scores.csv").set_index("name"))
    assert run.observed.all() and np.array_equal(run.fields["wss"][:, 0], range(5))
    assert np.array_equal(shapefilters.open_run(tmp_path).shapes, run.shapes)

    ms = run.meshset()
    assert np.array_equal(ms.mesh(2).vertex_matrix(), run.shapes[2])
    np.testing.assert_allclose(ms.generate_shape_model()["scores"], run.scores, atol=1e-9)


def test_a_reopened_run_knows_the_sizes_that_it_removed(study, tmp_path):
    tests = ("generate_shape_association_maps", {"formula": "log(size)", "table": "tests.csv"})
    steps = script(tmp_path / "p.mlx", *STEPS, tests)
    run = shapefilters.run_pipeline(steps, study / "scans", tmp_path / "out", values={"permutations": 99})
    ms = run.meshset()
    (again,) = ms.generate_shape_association_maps(formula="log(size)", permutations=99)["tests"]
    assert [again["f"], again["p"]] == pytest.approx(run.table("tests.csv").loc[0, ["f", "p"]].tolist())
    sizes = ms.save_semilandmarks(tpsfile=tmp_path / "all.tps")["centroid_sizes"]
    scans = [read_mesh(study / "scans" / f"{name}.ply").vertices for name in run.names]
    assert sizes == pytest.approx([np.linalg.norm(scan - scan.mean(axis=0)) for scan in scans])


def test_a_dataframe_adds_its_columns_to_a_reopened_run(study, tmp_path):
    table = pd.DataFrame({"name": NAMES, "patient": list("aabcde"), "diet": list("xxxxyy")})
    ms = shapefilters.run_pipeline(study / "p.mlx", study / "scans", tmp_path, metadata=table).meshset()
    ms.set_case_metadata(table=pd.DataFrame({"diet": list("uuuvv")}, index=NAMES[:5]))
    (test,) = ms.generate_shape_association_maps(permutations=19)["tests"]
    assert (test["groups"], test["cases_without_value"], test["subjects"]) == ("u: 3; v: 2", 1, 4)


@pytest.mark.parametrize("pipeline", ["aorta_ssm", "gpsa"])
def test_the_shapes_of_a_workflow_give_its_scores(demo, pipeline):
    run = shapefilters.open_run(demo(pipeline))
    assert_principal_components(run, run.table("scores.csv").set_index("name"))


def test_a_table_of_pairs_may_be_a_dataframe(study, tmp_path):
    mesh = read_mesh(small := study / "scans/d.ply")
    write_mesh(large := tmp_path / "large.ply", mesh.with_vertices(1.1 * mesh.vertices))
    pairs = pd.DataFrame({"name": ["p"], "source": [small], "reference": [large]})
    steps = script(tmp_path / "p.mlx", ("compute_matrix_by_symmetric_icp", {}))
    run = shapefilters.run_pipeline(steps, pairs, tmp_path / "out", values={"scaling": True})
    assert run.names == ["p"] and run.cases.loc["p", "scale"] == pytest.approx(1.1, abs=1e-3)
    with pytest.raises(shapefilters.BadInput, match="built no shape model"):
        run.shapes  # noqa: B018


def test_a_run_that_stops_or_a_folder_that_is_none_raises(study, tmp_path):
    with pytest.raises(shapefilters.BadInput, match="at least 2"):
        shapefilters.run_pipeline(study / "p.mlx", [study / "scans/d.ply"], tmp_path / "out")
    with pytest.raises(shapefilters.BadInput, match="no run's folder"):
        shapefilters.open_run(study)


def test_a_script_without_a_main_guard_runs_once_and_keeps_its_allocator(study, tmp_path):
    (tmp_path / "user.py").write_text(
        "import threading, shapefilters\n"
        "from shapefilters.pipelines.heap import keep_freed_memory\n"
        "print('begun')\n"
        "threading.Thread(target=threading.Event().wait, daemon=True).start()\n"
        f"run = shapefilters.run_pipeline({str(study / 'p.mlx')!r}, {str(study / 'scans')!r}, 'out')\n"
        "print(len(run.names), keep_freed_memory.cache_info().misses)\n"
    )
    done = subprocess.run([sys.executable, "user.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["begun", "6", "0"], done.stderr
