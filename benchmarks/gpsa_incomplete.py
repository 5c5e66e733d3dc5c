"""GPSA of specimens that show less than the others: broken, holed, or scanned from outside.

python -m benchmarks.gpsa_incomplete [broken | scanners | holes | projected] ...

The damage is done here, with code that the product does not share.
"""

import sys
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import shapefilters
from benchmarks.timing import row
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.holes import close_holes
from shapefilters.core.mesh.repair import repair
from shapefilters.io.meshes import read_mesh, write_mesh
from shapefilters.pipelines.results import Run
from tests.data import DATA
from tests.shapes import random_pose, shuffled

MODES = 3  # Scores are compared on so many, in standard deviations of the whole specimens.


def read(name: str) -> dict[str, Mesh]:
    return {path.stem: read_mesh(path) for path in sorted((DATA / name).glob("*.ply"))}


def run(meshes: Mapping[str, Mesh], folder: Path) -> Run:
    for seed, (name, mesh) in enumerate(meshes.items()):
        write_mesh(folder / "in" / f"{name}.ply", mesh.transformed(random_pose(seed)))
    return shapefilters.run_pipeline("gpsa", folder / "in", folder / "out")


def against_twins(what: str, found: Run, twins: Mapping[str, str], size: float, score: float) -> None:
    scores = found.scores.iloc[:, :MODES]
    scores = scores / scores.drop(index=list(twins), errors="ignore").std()
    if doubted := [name for name in twins if name not in scores.index]:
        row(f"{what}: in review", "None", ", ".join(doubted), False)
    pairs = [(a, b) for a, b in twins.items() if a not in doubted]
    sizes = max(abs(found.cases["size"][a] / found.cases["size"][b] - 1) for a, b in pairs)
    worst = max((scores.loc[a] - scores.loc[b]).abs().max() for a, b in pairs)
    row(f"{what}: size", f"≤ {size:.0%}", f"{sizes:.1%}", sizes <= size)
    row(f"{what}: scores", f"≤ {score} SD", f"{worst:.2f} SD", worst <= score)


def broken(folder: Path) -> None:
    bones, known = read("femora"), np.load(DATA / "landmarks" / "femora.npz")["landmarks"]
    names, twins, capped = list(bones), {}, []
    for i, (percent, end) in enumerate([(p, end) for end in (1, -1) for p in (5, 10, 15)] * 2):
        bone = bones[names[i]]
        height = end * bone.vertices @ (known[i, :3].mean(axis=0) - known[i, 3:].mean(axis=0))
        kept = height > height.min() + percent / 100 * np.ptp(height)
        cut, name = repair(bone.submesh(kept[bone.faces].all(axis=1))[0]), f"{names[i]}_less_{percent}"
        if i < 6:
            bones[name], twins[name] = cut, names[i]
        else:
            bones[name] = close_holes(cut, cut.rims)
            capped.append(name)
    found = run(bones, folder)
    against_twins("A femur less 5 to 15% of either end", found, twins, 0.02, 0.5)
    size = found.cases["size"]
    off = [abs(size[name] / size[name[:3]] - 1) for name in capped if name in found.names]
    measured = f"{len(capped) - len(off)} of {len(capped)} in review; others within {max(off, default=0):.1%}"
    row(
        "The same with the break closed over",
        "In review, or within 2%",
        measured,
        max(off, default=0) <= 0.02,
    )


def from_outside(skull: Mesh) -> Mesh:
    """What a scanner sees from two or more of 60 sides, by a depth map of points."""
    skull = repair(skull)
    cloud, count = np.vstack([skull.vertices, skull.face_centres]), len(skull.vertices)
    cell, seen = np.ptp(cloud, axis=0).max() / 90, np.zeros(count, int)
    for turn in Rotation.random(60, 0):
        points, top = turn.apply(cloud), np.full(40_000, -np.inf)
        pixel = ((points[:, :2] - points[:, :2].min(axis=0)) / cell).astype(int) @ [200, 1]
        np.maximum.at(top, pixel, points[:, 2])
        seen += (points[:count, 2] > top[pixel[:count]] - cell) & (
            turn.apply(skull.vertex_normals)[:, 2] > 0.2
        )
    return skull.submesh((seen[skull.faces] >= 2).sum(axis=1) >= 2)[0]


def scanners(folder: Path) -> None:
    skulls = read("mouse")
    twins = {f"{name}_scanned": name for name in list(skulls)[1::2]}
    found = run(skulls | {scan: from_outside(skulls[name]) for scan, name in twins.items()}, folder)
    against_twins("A skull as CT and as a surface scan", found, twins, 0.01, 0.3)


def holes(folder: Path) -> None:
    whole, known = read("cebus"), np.load(DATA / "landmarks" / "cebus.npz")
    holed, places = dict(whole), dict(zip(known["names"], known["landmarks"][:, 20], strict=True))
    for name in list(whole)[::2]:
        gaps = np.linalg.norm(whole[name].face_centres - places[name], axis=1)
        holed[name] = whole[name].submesh(gaps > 0.6 * whole[name].radius)[0]
    shares = []
    for kind, skulls in ("whole", whole), ("holed", holed):
        table = run(skulls, folder / kind).table("psm.csv")
        squares, group = table.iloc[:, 1:].to_numpy() ** 2, table.iloc[:, 0].isin(list(whole)[::2]).to_numpy()
        within = sum(squares[np.ix_(g, g)].sum() / g.sum() for g in (group, ~group))
        shares.append(1 - within / (squares.sum() / len(squares)))
    measured = f"{shares[1]:.2f}, against {shares[0]:.2f} without the holes"
    row(
        "Holes in half of the skulls: their R² in psm.csv",
        "As without",
        measured,
        shares[1] < shares[0] + 0.03,
    )


def projected(folder: Path) -> None:
    for name in "femora", "molars":
        meshes = dict(list(read(name).items())[:16])
        found, misses = run(meshes, folder / name), []
        for seed, case in enumerate(found.names[::3]):
            write_mesh(folder / "new.ply", shuffled(meshes[case], seed).transformed(random_pose(99 + seed)))
            ms = shapefilters.MeshSet()
            ms.load_new_mesh(str(folder / "new.ply"))
            scores = ms.generate_projection_on_model(model=str(found.folder / "model.h5"))["scores"]
            misses.append(((scores - found.scores.loc[case]) / found.scores.std()).abs().max())
        row(
            f"{name}: own cases projected, on any mode",
            "≤ 0.05 SD",
            f"{max(misses):.3f} SD",
            max(misses) <= 0.05,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| What | Target | Measured |\n|---|---|---|")
    for part in broken, scanners, holes, projected:
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
