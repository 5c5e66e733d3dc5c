"""Whole runs on the torch back end give the CPU's results, and say where they ran."""

import distributed
import pytest
from numpy.testing import assert_allclose

from shapefilters.io.meshes import read_mesh, write_mesh
from tests.bare import arch, random_pose
from tests.commands import cases, command, record, script
from tests.crowns import crown

TORCH = "cpu:0"


def devices(out):
    return [
        stage["results"]["device"] for stage in record(out)["stages"] if "device" in stage.get("results", {})
    ]


def assert_same_registered(first, second):
    paths = list((first / "registered").iterdir())
    assert len(paths) == 3
    for path in paths:
        assert_allclose(
            read_mesh(second / "registered" / path.name).vertices, read_mesh(path).vertices, atol=1e-5
        )


def test_gpsa_and_a_projection(tmp_path):
    for seed in range(3):
        write_mesh(tmp_path / "scans" / f"s{seed}.ply", crown(seed).transformed(random_pose(seed)))
    scores = []
    for device, out in ("auto", tmp_path / "cpu"), (TORCH, tmp_path / "torch"):
        assert not command(
            "run", "gpsa", tmp_path / "scans", "-o", out, "--set", f"device={device}"
        ).returncode
        values = "--set", f"model={out / 'model.h5'}", "--set", f"device={device}"
        command(
            "apply", "generate_projection_on_model", tmp_path / "scans/s1.ply", "-o", out / "new", *values
        )
        scores.append(float(cases(out / "new")["s1"]["pc1"]))
    assert (devices(tmp_path / "cpu"), devices(tmp_path / "torch")) == (["cpu"] * 2, [TORCH] * 2)
    assert_same_registered(tmp_path / "cpu", tmp_path / "torch")
    assert scores[1] == pytest.approx(scores[0])


def test_a_cluster_takes_a_batch_for_each_worker_and_a_bad_case_fails_alone(tmp_path):
    for seed in range(3):
        write_mesh(tmp_path / "walls" / f"w{seed}.ply", arch(seed, 2500))
    write_mesh(tmp_path / "walls/cloud.ply", type(arch(0, 500))(arch(0, 500).vertices))
    write_mesh(tmp_path / "template.ply", arch(9, 2500))
    steps = script(
        tmp_path / "steps.mlx",
        ("generate_cohort_template", {"templatefile": tmp_path / "template.ply"}),
        ("generate_registered_cohort", {}),
        ("save_case_mesh", {"folder": "registered"}),
    )
    run = "run", steps, tmp_path / "walls", "-o"
    command(*run, tmp_path / "local")
    with distributed.LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None) as cluster:
        command(*run, tmp_path / "far", "--scheduler", cluster.scheduler_address, "--set", f"device={TORCH}")
    assert devices(tmp_path / "far")[-1] == TORCH and cases(tmp_path / "far")["cloud"]["status"] == "failed"
    assert_same_registered(tmp_path / "local", tmp_path / "far")


def test_an_absent_device_is_refused_before_any_work(tmp_path):
    write_mesh(tmp_path / "a.ply", crown(0))
    write_mesh(tmp_path / "b.ply", crown(1))
    done = command("run", "gpsa", *tmp_path.glob("*.ply"), "-o", tmp_path / "out", "--set", "device=cuda:99")
    assert done.returncode == 2 and "'cuda:99' is not available" in done.stderr
    assert not (tmp_path / "out").exists()
