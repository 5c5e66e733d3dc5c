"""Whole aorta runs through the command line, start-up included, judged by `score`.

python -m benchmarks.runs [cohort] [real] [cluster] [scale]

`cohort` and `real` are the default, and take about 3 minutes. `cluster` takes 3, and `scale` 15.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks import score
from benchmarks.measure import cost_of
from benchmarks.timing import row
from shapefilters.core.transform import compose
from shapefilters.core.units import MILLIMETRES
from shapefilters.io.meshes import read_mesh, write_mesh
from tests.commands import cases
from tests.data import DATA
from tests.shapes import random_pose, shuffled

AORTAS = DATA / "aorta"


def synthetic(folder, count):
    """SynthAorta walls, posed and shuffled. Beyond its 60, they come again, stretched by a few percent."""
    files = sorted((AORTAS / "synthaorta").iterdir())
    for i in range(count):
        stretch = np.random.default_rng(i).uniform(0.96, 1.04, 3) if i >= len(files) else np.ones(3)
        wall = shuffled(read_mesh(files[i % len(files)]), i)
        write_mesh(
            folder / f"case_{i:03}.ply", wall.transformed(random_pose(i, 100) @ compose(np.diag(stretch)))
        )
    return folder


def pair(path):
    mesh = read_mesh(path)
    return mesh.vertices, mesh.faces


def report_fits(title, inputs, out):
    fits, raw = [], {"no": [], "yes": []}
    rows = cases(out)
    for path in sorted(inputs.iterdir()):
        if (out / "registered" / f"{path.stem}.ply").exists():
            registered, wall = (
                pair(out / part / f"{path.stem}.ply") for part in ("registered", "homogenised")
            )
            found, millimetres = score.fit(registered, wall), MILLIMETRES[rows[path.stem]["unit"]]
            fits.append(
                [
                    found["mean_distance"] * millimetres,
                    found["hausdorff"] * millimetres,
                    found["folds"],
                    found["self_intersections"],
                ]
            )
            raw[rows[path.stem]["smoothed"]].append(
                score.to_surface(registered[0], pair(path)).mean() * millimetres
            )
    tally = Counter(case["status"] for case in rows.values())
    row(
        f"{title}: status",
        "all ok",
        ", ".join(f"{n} {status}" for status, n in tally.items()),
        set(tally) == {"ok"},
    )
    worst = np.max(fits, axis=0)
    measured = "{:.3f} mm, {:.2f} mm, {:.0f} folds, {:.0f} faces".format(*worst)
    row(f"{title}: worst fit", "0.03 mm, 1 mm, 0 folds, 0 faces", measured, (worst <= [0.03, 1, 0, 0]).all())
    row(
        f"{title}: worst mean distance to the raw wall",
        "0.05 mm",
        f"{max(raw['no']):.3f} mm",
        max(raw["no"]) <= 0.05,
    )
    if raw["yes"]:
        row(
            f"{title}: the same, staircased",
            "0.28 mm, a third of a voxel",
            f"{max(raw['yes']):.3f} mm",
            max(raw["yes"]) <= 0.28,
        )


def cohort(scratch):
    cost = cost_of("run", "aorta_ssm", synthetic(scratch / "47", 47), "-o", scratch / "out47")
    measured = f"{cost.seconds:.0f} s, {cost.gigabytes:.2f} GB"
    row(
        "47 SynthAorta walls to the model",
        "180 s, 2 GB",
        measured,
        cost.seconds <= 180 and cost.gigabytes <= 2 and not cost.status,
    )
    cost_of("run", "aorta_ssm", synthetic(scratch / "60", 60), "-o", scratch / "out60")
    report_fits("60 SynthAorta walls", scratch / "60", scratch / "out60")


def real(scratch):
    cost = cost_of("run", "aorta_ssm", AORTAS / "real", "-o", scratch / "a")
    row("4 real walls to the model", "", f"{cost.seconds:.1f} s")
    report_fits("4 real walls", AORTAS / "real", scratch / "a")
    cost_of("run", "aorta_ssm", AORTAS / "real", "-o", scratch / "b")
    files = [path.relative_to(scratch / "a") for path in (scratch / "a").glob("[!.]*/*.ply")] + ["cases.csv"]
    same = all((scratch / "a" / name).read_bytes() == (scratch / "b" / name).read_bytes() for name in files)
    row("The same input again", "the same output", "the same bytes" if same else "differs", same)

    units, motions = {name: MILLIMETRES[case["unit"]] for name, case in cases(scratch / "a").items()}, {}
    for i, path in enumerate(sorted((AORTAS / "real").iterdir())):
        scale = units[path.stem] / (1000 if units[path.stem] == 1 else 1)
        motions[path.stem] = compose(np.eye(3) * scale) @ random_pose(i, 100 / units[path.stem])
        write_mesh(
            scratch / "moved" / f"{path.stem}.ply",
            shuffled(read_mesh(path), i).transformed(motions[path.stem]),
        )
    cost_of("run", "aorta_ssm", scratch / "moved", "-o", scratch / "c")
    changes = []
    for name, motion in motions.items():
        back = read_mesh(scratch / "c" / "registered" / f"{name}.ply").transformed(np.linalg.inv(motion))
        first = pair(scratch / "a" / "registered" / f"{name}.ply")
        changes.append(score.to_surface(back.vertices, first).mean() * units[name])
    row(
        "Another pose, unit and vertex order: worst mean change of the surface",
        "0.1 mm",
        f"{max(changes):.3f} mm",
        max(changes) < 0.1,
    )

    cost_of("run", "aorta_ssm", AORTAS / "hard", AORTAS / "real", "-o", scratch / "hard")
    for path in sorted((AORTAS / "hard").iterdir()):
        case = cases(scratch / "hard")[path.stem]
        row(path.name, "ok, or its true reason", f"{case['status']}. {case['reason']}")


def cluster(scratch):
    from distributed import LocalCluster

    seconds, walls = [], synthetic(scratch / "walls", 40)
    for count in (1, 2):
        with LocalCluster(
            n_workers=count, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as workers:
            out = scratch / f"workers{count}"
            cost = cost_of("run", "aorta_ssm", walls, "-o", out, "--scheduler", workers.scheduler_address)
        seconds.append(np.nan if cost.status else cost.seconds)
    ratio = seconds[0] / seconds[1]
    row(
        "Two Dask workers against one, 40 aortas",
        "1.7 times",
        f"{ratio:.2f} times ({seconds[1]:.0f} s)",
        ratio >= 1.7,
    )


def scale(scratch):
    few, many = (
        cost_of("run", "aorta_ssm", synthetic(scratch / f"{n}", n), "-o", scratch / f"out{n}")
        for n in (50, 500)
    )
    ok = sum(case["status"] == "ok" for case in cases(scratch / "out500").values())
    measured = (
        f"{many.seconds / 500:.2f} s against {few.seconds / 50:.2f} s; {many.gigabytes:.1f} GB; {ok} ok"
    )
    row(
        "500 aortas",
        "time per case within 20% of that for 50; 4 GB",
        measured,
        many.seconds / 10 < 1.2 * few.seconds and many.gigabytes <= 4,
    )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["cohort", "real"]:
        with tempfile.TemporaryDirectory() as folder:
            {"cohort": cohort, "real": real, "cluster": cluster, "scale": scale}[part](Path(folder))
