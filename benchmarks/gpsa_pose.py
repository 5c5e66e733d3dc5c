"""GPSA's automatic pose from random rotations: right by the skulls' landmarks, and the same every time.

python -m benchmarks.gpsa_pose [--trials 2] [--pictures FOLDER]
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.timing import row
from shapefilters.core.arrays import Floats
from shapefilters.core.gpsa.specimen import Specimen, placed
from shapefilters.core.gpsa.survey import survey
from shapefilters.core.mesh import Mesh
from shapefilters.core.procrustes.pairwise import fit_rigid
from shapefilters.core.transform import scale_of
from shapefilters.io.meshes import read_mesh
from tests.data import DATA
from tests.shapes import random_pose

WRONG = 15.0  # Degrees. A wrong pose is off by 90° or more.


def turns_of(meshes: list[Mesh], trial: int) -> tuple[Floats, int]:
    """The (n, 3, 3) turn from each stored mesh to the first, and the number of specimens in doubt."""
    poses = [random_pose(1000 * trial + i) for i in range(len(meshes))]
    specimens = [Specimen.of(mesh.transformed(pose)) for mesh, pose in zip(meshes, poses, strict=True)]
    found = survey(specimens)
    whole = [
        turn @ s.standardising @ pose for turn, s, pose in zip(found.turns, specimens, poses, strict=True)
    ]
    turns = np.array([matrix[:3, :3] / scale_of(matrix) for matrix in whole])
    return turns[0].T @ turns, sum(map(bool, found.doubts))


def largest_angle(a: Floats, b: Floats) -> float:
    return float(np.degrees(np.arccos(((np.einsum("nij,nij->n", a, b) - 1) / 2).clip(-1, 1))).max())


def draw(meshes: list[Mesh], turns: Floats, path: Path) -> None:
    import pyvista

    columns = 6
    plotter = pyvista.Plotter(
        off_screen=True, shape=(-(-len(meshes) // columns), columns), window_size=(1500, 1100)
    )
    axes = np.linalg.eigh(np.cov(meshes[0].vertices.T))[1]
    outward = meshes[0].weights @ meshes[0].vertex_normals  # Not zero on an open crown.
    for place, (mesh, turn) in enumerate(zip(meshes, turns, strict=True)):
        matrix = np.eye(4)
        matrix[:3, :3] = turn
        shown = placed(mesh, matrix)
        plotter.subplot(*divmod(place, columns))
        plotter.add_mesh(pyvista.PolyData.from_regular_faces(shown.vertices, shown.faces), color="wheat")
        plotter.view_vector(outward if np.linalg.norm(outward) > 0.1 else axes[:, 0] + axes[:, 1], axes[:, 2])
    path.parent.mkdir(parents=True, exist_ok=True)
    plotter.screenshot(path)


def main(trials: int, pictures: Path | None) -> None:
    print("| What | Target | Measured |\n|---|---|---|")
    for name in "cebus", "mouse", "molars", "bacula":
        if (file := DATA / "landmarks" / f"{name}.npz").exists():
            known = np.load(file)
            meshes = [read_mesh(DATA / name / f"{case}.ply") for case in known["names"]]
            truth = np.array(
                [fit_rigid(points, known["landmarks"][0])[:3, :3] for points in known["landmarks"]]
            )
            what = "largest turn from the landmarks' pose"
        else:
            meshes = [read_mesh(path) for path in sorted((DATA / name).glob("*.ply"))]
            truth, what = np.tile(np.eye(3), (len(meshes), 1, 1)), "largest turn from the files' common pose"
            if name == "molars":  # These have no known pose.
                truth, what = turns_of(meshes, trials)[0], "largest turn between trials"
        turns, doubted = zip(*(turns_of(meshes, trial) for trial in range(trials)), strict=True)
        worst = max(largest_angle(found, truth) for found in turns)
        measured = f"{worst:.1f}°, {sum(doubted)} in doubt"
        row(f"{name}: {what}", f"< {WRONG:.0f}°, none in doubt", measured, worst < WRONG and not any(doubted))
        if pictures:
            draw(meshes, turns[0], pictures / f"{name}.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2)
    parser.add_argument("--pictures", type=Path, help="a folder for a picture of each set")
    main(**vars(parser.parse_args()))
