"""Registration's speed against the yardstick: python -m benchmarks.registration"""

import tempfile
from functools import partial
from pathlib import Path

import shapefilters
from benchmarks.baseline import published_seconds
from benchmarks.timing import best_time, row
from shapefilters.core.mesh.remesh import remesh
from shapefilters.core.registration import register
from shapefilters.io.meshes import read_mesh
from tests.commands import command
from tests.data import DATA
from tests.meshsets import meshset
from tests.shapes import random_pose

SYNTHETIC = sorted((DATA / "aorta/synthaorta").iterdir())[:8]


def arrays(mesh):
    return mesh.vertices, mesh.faces


def time_in_fresh_meshset(meshes, function):
    sets = [meshset(**meshes) for _ in range(4)]
    return best_time(lambda: function(sets.pop()), 4)


def speed(out):
    command("run", "aorta_ssm", *SYNTHETIC, "-o", out)
    source = read_mesh(DATA / "aorta/real/published_template.vtp")
    walls = {path.stem: read_mesh(out / "homogenised" / path.name) for path in SYNTHETIC}
    targets = {
        "SynthAorta": walls["synth_001"],
        "coarctation": read_mesh(DATA / "aorta/real/coarctation.stl"),
    }
    for name, target in targets.items():
        target = remesh(target, 20_000)
        aligned = register(source, target).surface  # The yardstick is quickest on surfaces that lie together.
        baseline = published_seconds(arrays(aligned), arrays(target))
        pair = {"source": source, "target": target.transformed(random_pose(0))}
        ours = time_in_fresh_meshset(pair, shapefilters.compute_coord_by_chamfer_laplacian_registration)
        measured = f"{baseline / ours:.0f} times: {ours:.2f} s against {baseline:.1f} s"
        row(
            f"The paper's template on a {name} wall, 20k vertices",
            "30 times",
            measured,
            baseline / ours >= 30,
        )
    cohort = {"template": read_mesh(out / "shapes/template.ply"), **walls}
    ours = time_in_fresh_meshset(
        cohort, partial(shapefilters.generate_registered_cohort, templatemesh=0)
    ) / len(walls)
    measured = f"{baseline / ours:.0f} times: {ours:.3f} s against {baseline:.1f} s"
    row(
        f"Each of {len(walls)} cases of a cohort, checks included",
        "60 times",
        measured,
        baseline / ours >= 60,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        speed(Path(scratch))
