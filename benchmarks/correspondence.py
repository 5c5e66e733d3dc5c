"""The default method's correspondence against the published one's: python -m benchmarks.correspondence

SynthAorta's walls share their vertex order, which is the truth. Ten of them are shuffled, posed and run
through `aorta_ssm`, and each method lays the same template on them. --first N takes another ten.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import score
from benchmarks.timing import row
from shapefilters.core.search import Tree
from shapefilters.io.meshes import read_mesh, write_mesh
from tests.commands import cases, command
from tests.data import DATA
from tests.shapes import random_pose, shuffled

CASES = 10
ON_THE_WALL = 0.2  # In mm. Vertices farther from a homogenised wall were clipped off.


def figures(out, raws):
    """The error of carrying raw vertices from each case to each other one, and the model's curves."""
    near = [
        Tree(read_mesh(out / "homogenised" / f"{name}.ply")).nearest(raw.vertices)
        for name, raw in raws.items()
    ]
    kept = np.flatnonzero(np.max([found.distance for found in near], axis=0) < ON_THE_WALL)[::5]
    fits = [read_mesh(out / "registered" / f"{name}.ply") for name in raws]
    truth = np.array([raw.vertices[kept] for raw in raws.values()])
    error = score.landmark_transfer([(fit.vertices, fit.faces) for fit in fits], truth)["mean"]
    curves = list(cases(out, "quality.csv", "modes").values())
    compactness, generalisation = (
        [float(r[key]) for r in curves if r[key]] for key in ("compactness", "generalisation")
    )
    return {
        "Error against the true vertices, mm": error,
        "Variance beyond the first mode": 1 - compactness[0],
        "Variance beyond k modes, mean over k": 1 - np.mean(compactness),
        "Leave-one-out generalisation, mean over k, mm": np.mean(generalisation),
    }


def main(folder, first):
    paths = sorted((DATA / "aorta/synthaorta").iterdir())[first : first + CASES]
    raws = {path.stem: read_mesh(path).transformed(random_pose(seed)) for seed, path in enumerate(paths)}
    for seed, (name, raw) in enumerate(raws.items()):
        write_mesh(folder / "raw" / f"{name}.ply", shuffled(raw, seed))
    found = []
    for method in ("default", "published"):
        values = f"generate_registered_cohort.method={method}", "allowedfaults=100000"
        command("run", "aorta_ssm", folder / "raw", "-o", folder / "out", *(f"--set={v}" for v in values))
        found.append(figures(folder / "out", raws))
    for what, ours in found[0].items():
        row(what, f"≤ {found[1][what]:.3f} (published)", f"{ours:.3f}", ours <= found[1][what])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args().first)
