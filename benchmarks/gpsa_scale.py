"""GPSA on scans of a million points, all-pairs metric included: the Cebus skulls, refined and warped.

python -m benchmarks.gpsa_scale [--count 3 | 20 | 200] [--scratch FOLDER]

A scan takes 40 MB of disk as input, and about 100 MB more in the output folder.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measure import cost_of
from benchmarks.timing import row
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.repair import repair
from shapefilters.core.mesh.split import split_edges
from shapefilters.io.meshes import read_mesh, write_mesh
from tests.commands import record
from tests.data import DATA
from tests.shapes import random_pose

POINTS = 1_000_000
TARGETS = {20: (3, 4), 200: (12, 8)}  # Minutes and gigabytes.


def refined(mesh: Mesh) -> Mesh:
    while (lacking := POINTS - len(mesh.vertices)) > 0:
        longest = np.argsort(-mesh.edge_lengths)[: min(lacking, len(mesh.edges) // 2)]
        mesh = split_edges(mesh, np.isin(np.arange(len(mesh.edges)), longest))
    return Mesh(mesh.vertices, mesh.faces)


def write_scans(folder: Path, count: int) -> None:
    skulls = sorted((DATA / "cebus").glob("*.ply"))[:count]
    for first, path in enumerate(skulls):
        coarse = repair(read_mesh(path))
        dense = refined(coarse)
        for seed in range(first, count, len(skulls)):
            rng = np.random.default_rng(seed)
            waves = np.sin(dense.vertices @ rng.normal(0, 1.5 / coarse.radius, (3, 3)) + rng.uniform(0, 6, 3))
            scan = Mesh(dense.vertices + 0.02 * coarse.radius * waves, dense.faces)
            write_mesh(folder / f"scan_{seed:03}.ply", scan.transformed(random_pose(seed)))


def main(count: int, scratch: Path | None) -> None:
    with tempfile.TemporaryDirectory(dir=scratch) as name:
        scans, out = Path(name, "scans"), Path(name, "out")
        write_scans(scans, count)
        cost = cost_of("run", "gpsa", scans, "-o", out)
        stages = record(out)["stages"]
    minutes, gigabytes = TARGETS.get(count, (np.inf, np.inf))
    print("| What | Target | Measured |\n|---|---|---|")
    row(
        f"{count} scans of 1M points",
        f"≤ {minutes} min, ≤ {gigabytes} GB" * (count in TARGETS),
        f"{cost.seconds / 60:.1f} min, {cost.gigabytes:.1f} GB, exit status {cost.status}",
        cost.seconds <= 60 * minutes and cost.gigabytes <= gigabytes and not cost.status,
    )
    for stage in sorted(stages, key=lambda stage: -stage["seconds"])[:3]:
        row(
            f"… of that, {', '.join(step['filter'] for step in stage['steps'])}",
            "",
            f"{stage['seconds']:.0f} s",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=3)
    parser.add_argument(
        "--scratch", type=Path, help="where to put the files; by default the temporary folder"
    )
    main(**vars(parser.parse_args()))
