"""A run that is killed, repeated, doubled or spread over a cluster gives the results of a plain one."""

import os
import pickle
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from shapefilters.io.meshes import read_mesh, write_mesh
from shapefilters.pipelines import store
from shapefilters.pipelines.attachments import WatchedRow, reads_the_same
from tests.commands import COMMAND, cases, command, record, script
from tests.shapes import blob

COUNT = 12


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    for i in range(COUNT):
        write_mesh(folder / f"s{i}.ply", blob(3, i))
    return folder


def remesh(scans, out, vertices=12_000):
    return ["apply", "meshing_remesh_by_clustering", scans, "-o", out, "--set", f"targetvertices={vertices}"]


def meshes(out):
    return {path.name: path.read_bytes() for path in out.glob("*.ply")}


@pytest.fixture(scope="module")
def plain(scans, tmp_path_factory):
    out = tmp_path_factory.mktemp("plain")
    assert command(*remesh(scans, out)).returncode == 0
    return meshes(out)


def reused(out):
    return {name for name, case in record(out)["cases"].items() if case["reused_tasks"]}


def under_way(arguments, out):
    """A run that has finished one case, and not all."""
    process = subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job ignores it.
    )
    while not list(out.glob(".shapefilters/made/*.ply")):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)
    return process


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_goes_on_from_its_finished_cases(scans, plain, tmp_path, how):
    process = under_way(remesh(scans, tmp_path), tmp_path)
    (os.kill if how == signal.SIGKILL else os.killpg)(process.pid, how)
    assert (
        "Traceback" not in process.communicate(timeout=60)[1]
    )  # Returns only when the workers are gone too.
    finished = meshes(tmp_path / ".shapefilters/made")
    assert [path.name for path in tmp_path.iterdir()] == [
        ".shapefilters"
    ] and finished.items() <= plain.items()
    assert command(*remesh(scans, tmp_path)).returncode == 0
    assert meshes(tmp_path) == plain and reused(tmp_path) >= {Path(name).stem for name in finished}


def test_a_full_disk_stops_the_run_and_leaves_no_part_of_a_file(scans, plain, tmp_path):
    full = command(
        *remesh(scans, tmp_path), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000,) * 2)
    )
    assert full.returncode == 2 and "too large" in full.stderr and not meshes(tmp_path)
    assert command(*remesh(scans, tmp_path)).returncode == 0 and meshes(tmp_path) == plain


def test_a_crashed_worker_fails_its_own_case_alone(scans, plain, tmp_path):
    process = under_way(remesh(scans, tmp_path), tmp_path)
    os.kill(
        int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()[0]), signal.SIGSEGV
    )
    process.communicate(timeout=120)
    (failed,) = (row for row in cases(tmp_path).values() if row["status"] != "ok")
    assert process.returncode == 1 and "crashed" in failed["reason"] and len(meshes(tmp_path)) == COUNT - 1


def test_a_changed_input_value_or_result_is_made_again(tmp_path):
    scans, out = tmp_path / "scans", tmp_path / "out"
    for name in "abc":
        write_mesh(scans / f"{name}.ply", blob(2))
    command(*remesh(scans, out, 100))
    write_mesh(scans / "a.ply", blob(2, 1))
    (out / "b.ply").write_text("edited in place")
    command(*remesh(scans, out, 100))
    assert "c" in reused(out) and "a" not in reused(out) and meshes(out)["b.ply"] == meshes(out)["c.ply"]
    assert (out / "b (edited).ply").read_text() == "edited in place"
    command(*remesh(scans, out, 120))
    assert not reused(out) and len(read_mesh(out / "c.ply").vertices) == 120


def test_a_new_column_or_a_moved_folder_repeats_only_what_reads_it(tmp_path):
    for name in "ab":
        write_mesh(tmp_path / "study/scans" / f"{name}.ply", blob(2))
    command(*remesh("scans", "out", 100), cwd=tmp_path / "study")
    moved = (tmp_path / "study").rename(tmp_path / "moved")
    (moved / "t.csv").write_text("name,age\na,3\nb,4\n")
    assert command(*remesh("scans", "out", 100), "--metadata", "t.csv", cwd=moved).returncode == 0
    assert reused(moved / "out") == {"a", "b"} and cases(moved / "out")["b"]["age"] == "4"


@pytest.mark.parametrize("seed", range(3))
def test_stored_arrays_come_back_exactly_and_small(tmp_path, seed):
    rng = np.random.default_rng(seed)
    exact = rng.normal(size=(2000, 3))
    arrays = [rng.integers(low, high, (2000, 3)) for low, high in [(0, 2**16), (-1, 9), (0, 2**40)]]
    arrays += [exact, exact * 1e300, np.float64(np.float32(np.where(exact > 1, np.nan, exact))), exact > 0]
    store.save(tmp_path / "all", [*arrays, arrays[0]])
    *found, again = store.load(tmp_path / "all")
    for array, back in zip(arrays, found, strict=True):
        np.testing.assert_array_equal(back, array, strict=True)
    assert again is found[0] and (tmp_path / "all").stat().st_size < 0.75 * sum(a.nbytes for a in arrays)


def test_stored_work_knows_the_cells_that_it_rests_on():
    row = WatchedRow({"age": "3", "side": "left"})
    assert (row.get("inlet"), row["side"]) == (None, "left")
    assert reads_the_same(row.read, {"side": "left", "age": "4", "sex": "f"})
    assert not reads_the_same(row.read, {"side": "right"})
    assert not reads_the_same(row.read, {"side": "left", "inlet": "1 2 3"})
    assert dict(row) and not reads_the_same(row.read, {"age": "3", "side": "left", "sex": "f"})


def test_a_case_that_takes_too_long_fails(scans, tmp_path):
    done = command(*remesh(scans / "s0.ply", tmp_path, 1_000_000), "--timelimit", 0.001)
    assert done.returncode == 2 and "stopped after 0.001 minutes" in cases(tmp_path)["s0"]["reason"]


def test_a_run_says_that_it_waits_for_a_worker_and_that_it_lost_its_scheduler(scans, tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=0, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        arguments = *remesh(scans, tmp_path, 100_000), "--scheduler", cluster.scheduler_address
        process = subprocess.Popen([*COMMAND, *map(str, arguments)], stderr=subprocess.PIPE, text=True)
        assert "Waiting for a Dask worker" in process.stderr.readline()
        cluster.scale(1)
        assert "Remesh" in process.stderr.readline()
    errors = process.communicate(timeout=180)[1]
    assert process.returncode == 2 and "scheduler was lost" in errors and "Traceback" not in errors


def test_a_second_run_into_one_folder_is_refused(scans, tmp_path):
    (tmp_path / ".shapefilters").mkdir()
    with FileLock(tmp_path / ".shapefilters" / "lock"):
        done = command(*remesh(scans, tmp_path))
    assert done.returncode == 2 and "Another run" in done.stderr


def test_a_stored_task_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    (tmp_path / "outcome").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(pickle.UnpicklingError):
        store.load(tmp_path / "outcome")
    assert not (tmp_path / "sprung").exists()


def test_a_cluster_that_loses_a_worker_gives_the_local_results(scans, plain, tmp_path):
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        workers = client.run(os.getpid)
        process = under_way([*remesh(scans, tmp_path), "--scheduler", cluster.scheduler_address], tmp_path)
        os.kill(next(iter(workers.values())), signal.SIGKILL)
        errors = process.communicate(timeout=180)[1]
    assert process.returncode == 0, errors
    assert meshes(tmp_path) == plain


@pytest.mark.parametrize(
    "steps", [["generate_gpsa_prototype"], ["generate_cohort_template", "generate_registered_cohort"]]
)
def test_fits_in_many_processes_equal_those_in_a_few_threads(scans, tmp_path, steps):
    small = {"generate_cohort_template": {"templatevertices": 600, "maxrounds": 1}}
    mlx = script(tmp_path / "p.mlx", *((name, small.get(name, {})) for name in steps))
    for cores in "2", "4":
        run = "run", mlx, *sorted(scans.iterdir())[:4], "-o", tmp_path / cores
        assert command(*run, env=os.environ | {"NUMBA_NUM_THREADS": cores}).returncode < 2
    assert len(meshes(tmp_path / "4")) == 4 and meshes(tmp_path / "4") == meshes(tmp_path / "2")
    assert not record(tmp_path / "4")["error"]
