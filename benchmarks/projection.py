"""A model of twelve generated aortas with a known field, and what it says of new cases and of its own.

python -m benchmarks.projection [fields] [focal] [own]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import phantoms
from benchmarks.measure import cost_of
from benchmarks.timing import row
from shapefilters.core.arrays import lengths
from shapefilters.core.mesh import Mesh
from shapefilters.core.transform import resizing
from shapefilters.io.meshes import read_mesh, read_mesh_file, write_mesh
from shapefilters.pipelines.results import open_run
from tests.shapes import random_pose, shuffled

CASES, CONTROLS, OWN = 12, 8, 3


def field_at(points):
    """A smooth field with waves of about 10 cm."""
    return np.sin(points @ [0.04, 0.03, 0.04]) + points[:, 2] / 100


def modelled(scratch):
    if not (scratch / "model").exists():
        for k in range(CASES):
            wall = Mesh(*phantoms.mesh(phantoms.aorta(300 + k)))
            write_mesh(scratch / "healthy" / f"h{k}.vtp", wall, scalars={"wss": field_at(wall.vertices)})
        cost_of("run", "aorta_ssm", scratch / "healthy", "-o", scratch / "model")
    return open_run(scratch / "model")


def projected(scratch, title, walls):
    for name, wall in walls.items():
        write_mesh(scratch / title / f"{name}.ply", wall)
    out, model = scratch / f"{title}_projected", modelled(scratch).folder / "model.h5"
    cost_of("apply", "generate_projection_on_model", scratch / title, "-o", out, "--set", f"model={model}")
    return open_run(out).cases


def fields(scratch):
    errors, missing = [], 0
    for path in (modelled(scratch).folder / "registered").iterdir():
        saved = read_mesh_file(path)
        carried, true = saved.scalars["wss"], field_at(saved.mesh.vertices)
        errors.append(np.nanmax(np.abs(carried - true)) / np.ptp(true))
        missing += np.isnan(carried).sum()
    measured = f"{max(errors):.2%} at the worst vertex of {len(errors)} cases; {missing} vertices without"
    row("A smooth field, carried", "1% of its range", measured, max(errors) < 0.01)


def focal(scratch):
    plain, aortas = phantoms.aorta(500), {f"control_{k}": phantoms.aorta(400 + k) for k in range(CONTROLS)}
    aortas["coarctation"] = phantoms.aorta(500, bulges=[(25, 4, -17)])
    aortas["mild_coarctation"] = phantoms.aorta(500, bulges=[(25, 4, -8)])
    aortas["sac"] = phantoms.aorta(500).add_sac(70, 20 * phantoms.BACK, 16)
    cases = projected(scratch, "new", {name: Mesh(*phantoms.mesh(aorta)) for name, aorta in aortas.items()})
    controls = cases.filter(like="control", axis=0)
    highest = controls["focal_score"].max()
    row(f"{CONTROLS} controls", "", f"{controls['focal_score'].min():.1f} to {highest:.1f}")
    for name, position in ("coarctation", 25), ("mild_coarctation", 25), ("sac", 70):
        score, place = cases.at[name, "focal_score"], cases.loc[name, ["focal_x", "focal_y", "focal_z"]]
        off = abs(plain.positions[lengths(plain.centres - place.to_numpy(float)).argmin()] - position)
        row(
            name, "twice any control", f"{score:.1f}, {off:.1f} mm along from its middle", score > 2 * highest
        )


def own(scratch):
    run = modelled(scratch)
    walls = {name: read_mesh(scratch / "healthy" / f"{name}.vtp") for name in run.names[:OWN]}
    moved = {
        name: shuffled(wall, k).transformed(resizing((1, 0.1, 0.001)[k]) @ random_pose(k, 100))
        for k, (name, wall) in enumerate(walls.items())
    }
    for title, meshes in ("as it was", walls), ("in another pose, unit and order", moved):
        scores = projected(scratch, title.replace(" ", "_"), meshes).filter(regex=r"^pc\d")
        misses = ((scores - run.scores).loc[scores.index, scores.columns] / run.scores.std()).abs()
        first, worst = (misses[scores.columns[:modes]].to_numpy().max() for modes in (3, 10))
        measured = f"{first:.3f} SD on the first three modes, {worst:.3f} on ten"
        row(f"A model's own case, {title}", "0.05 SD", measured, worst < 0.05)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for part in sys.argv[1:] or ["fields", "focal", "own"]:
            {"fields": fields, "focal": focal, "own": own}[part](Path(folder))
