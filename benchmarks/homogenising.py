"""Homogenising aortas, against VMTK and pyacvd.

    python -m benchmarks.homogenising [--vmtk PYTHON] [--full]

PYTHON is an interpreter that has vmtk and pyacvd; without one, the peer is left out.
"""

import argparse
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.timing import best_time, row
from shapefilters.catalog.vessels.vessel_layers import kept
from shapefilters.core.arrays import lengths
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.transform import compose, transform
from shapefilters.core.vessels.aorta import Aorta
from shapefilters.core.vessels.tube import Tube
from shapefilters.io.meshes import read_mesh
from shapefilters.registry import filters
from tests.data import DATA
from tests.shapes import random_pose, shuffled
from tests.vessels import document, off_axis, reasons

REAL, HARD, SYNTH = (sorted((DATA / "aorta" / name).iterdir()) for name in ("real", "hard", "synthaorta"))
IDENTIFY = (
    "meshing_repair_surface",
    "compute_coord_by_staircase_smoothing",
    "meshing_mend_vessel_wall",
    "generate_vessel_centerline",
    "get_vessel_wall_flaws",
    "compute_matrix_by_aortic_anatomy",
)
CLIP = "meshing_clip_vessel_branches"
FINISH = (CLIP, "get_vessel_measures", "meshing_remesh_by_clustering")


def through(mesh, steps):
    doc = document(mesh)
    for step in steps:
        filters()[step](doc, {})
    return doc


def peer(python, layer, timed):
    """VMTK's time and paths, on the repaired wall in millimetres."""
    centerline = kept(layer, Aorta).centerline
    vessels = [centerline.vessels[i] for i in (0, *kept(layer, Aorta).branches)]
    ends = [centerline.trunk.points[0], *(vessel.tube.points[-1] for vessel in vessels)]
    with tempfile.TemporaryDirectory() as folder:
        wall, result = Path(folder, "wall.npz"), Path(folder, "result.npz")
        np.savez(wall, vertices=layer.world.vertices, faces=layer.world.faces, ends=ends, timed=timed)
        subprocess.run(
            [python, Path(__file__).with_name("vmtk_peer.py"), wall, result], check=True, capture_output=True
        )
        found = dict(np.load(result))
    paths = np.split(np.arange(len(found["radii"])), np.cumsum(found["counts"])[:-1])
    return (
        found["seconds"],
        [Tube(found["points"][p].astype(float), found["radii"][p]) for p in paths],
        vessels,
    )


def offset(tubes, others):
    """The mean distance of some centerlines from others, in local radii."""
    return off_axis(np.vstack([tube.at(tube.spaced(0.25)).points for tube in tubes]), others).mean()


def speed(path, python, timed):
    mesh, what = read_mesh(path), f"Homogenising {path.stem}"
    seconds = best_time(lambda: through(mesh, IDENTIFY + FINISH), 2)
    theirs, paths, vessels = peer(python, through(mesh, IDENTIFY).current, timed) if python else (0, [], [])
    if python and timed:
        ratio = theirs / seconds
        row(
            what, "10 times faster", f"{seconds:.2f} s against {theirs:.1f} s: {ratio:.0f} times", ratio >= 10
        )
    else:
        row(what, "about 2 s", f"{seconds:.2f} s")
    if python:
        ours = [vessel.tube for vessel in vessels]
        apart = max(offset(ours, paths), offset(paths, ours))
        row("… its centerline from VMTK's", "≤ 0.2 radii", f"{apart:.3f} radii", apart <= 0.2)


def cohort():
    cases = [through(read_mesh(path), IDENTIFY) for path in REAL + SYNTH]
    doc = document()
    for case in cases:
        doc.add(case.current)
    choice = filters()["get_aortic_clip_lengths"](doc, {})
    del choice["referencearea"], choice["notes"]
    for case in cases:
        filters()[CLIP](case, choice)
    ok = sum(not reasons(case) for case in cases)
    row("Real and SynthAorta walls together", "all ok", f"{ok} of {len(cases)}", ok == len(cases))
    for path in HARD:
        try:
            outcome = reasons(through(read_mesh(path), (*IDENTIFY, CLIP))) or "ok"
        except BadInput as error:
            outcome = f"refused: {str(error).split(':')[0]}"
        row(path.stem, "ok, or refused for its true reason", outcome)


def stability():
    moves = []
    for seed, path in enumerate(REAL + SYNTH[:2]):
        mesh = read_mesh(path)
        motion = compose(np.eye(3) * (1000 if mesh.radius < 1 else 0.001)) @ random_pose(seed, mesh.radius)
        moved = shuffled(mesh, seed).transformed(motion)
        rounded = moved.with_vertices(moved.vertices.astype(np.float32))
        plain, other = (through(wall, (*IDENTIFY, CLIP)).current for wall in (mesh, rounded))
        back = transform(plain.matrix @ np.linalg.inv(motion), other.find(NamedEnds).centres)
        moves.append(lengths(back - transform(plain.matrix, plain.find(NamedEnds).centres)).max())
    row(
        "Largest move of a cut with pose, unit and vertex order",
        "< 0.1 mm",
        f"{max(moves):.4f} mm",
        max(moves) < 0.1,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vmtk", metavar="PYTHON", default=sys.executable if find_spec("vmtk") else None)
    parser.add_argument(
        "--full", action="store_true", help="time the peer on every wall, which takes minutes"
    )
    options = parser.parse_args()
    for path in [*REAL, SYNTH[0]]:
        python = options.vmtk if options.full or path.stem != "segmented" else None  # The largest wall.
        speed(path, python, timed=options.full or path.stem in ("published_template", SYNTH[0].stem))
    cohort()
    stability()


if __name__ == "__main__":
    main()
