"""GPSA on the public bones: time, landmark transfer, the prototype, and independence of the start.

python -m benchmarks.gpsa [cebus | mouse | femora | molars | steered] ...
"""

import sys
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.spatial import procrustes
from scipy.spatial.distance import pdist

from benchmarks import score
from benchmarks.measure import cost_of
from benchmarks.timing import row
from shapefilters.core.mesh import Mesh
from shapefilters.core.procrustes.generalised import superimpose
from shapefilters.core.transform import transform
from shapefilters.io.landmarks import Landmarks, write_landmarks
from shapefilters.pipelines.results import open_run
from tests.commands import cases, record
from tests.data import DATA


def run(name: str, out: Path, *settings: str) -> float:
    cost = cost_of("run", "gpsa", DATA / name, "-o", out, *(f"--set={setting}" for setting in settings))
    if doubted := {case: found["reason"] for case, found in cases(out).items() if found["status"] != "ok"}:
        row(f"{name}: not ok", "None", str(doubted), False)
    return cost.seconds


def report(name: str, out: Path, mean: float, p95: float | None = None) -> None:
    found = score.score_folder(out / "registered", DATA / "landmarks" / f"{name}.npz")
    row(f"{name}: landmark transfer, mean", f"≤ {mean} mm", f"{found['mean']:.3f} mm", found["mean"] <= mean)
    target, met = (f"≤ {p95} mm", found["p95"] <= p95) if p95 else ("", None)
    row(f"{name}: 95th percentile", target, f"{found['p95']:.2f} mm", met)

    inputs = [score.read(path) for path in sorted((DATA / name).glob("*.ply"))]
    prototype = score.read(out / "shapes" / "prototype.ply")
    usual = np.median([len(vertices) for vertices, _ in inputs])
    row(f"{name}: prototype's vertices", f"≥ {usual:.0f}", str(len(prototype[0])), len(prototype[0]) >= usual)
    for what, count in ("folds", score.folds), ("self-intersections", score.self_intersections):
        usual, own = np.median([count(mesh) for mesh in inputs]), count(prototype)
        row(f"{name}: prototype's {what}", f"≤ {usual:.0f}", str(own), own <= usual)
    areas = [Mesh(*score.read(path)).area for path in (out / "superimposed").iterdir()]
    excess = Mesh(*prototype).area / np.mean(areas) - 1
    row(f"{name}: prototype's area against the mean", "within 3%", f"{excess:+.1%}", abs(excess) <= 0.03)


def distances(out: Path) -> dict[str, np.ndarray]:
    """For all pairs: the surface metric, and the Procrustes distance of the corresponded meshes."""
    names, table = list(cases(out)), cases(out, "psm.csv", key="")
    shapes = [score.read(out / "registered" / f"{name}.ply")[0] for name in names]
    matrices = superimpose(shapes, scaling=True).matrices
    return {
        "surface metric": np.array([float(table[a][b]) for i, a in enumerate(names) for b in names[i + 1 :]]),
        "Procrustes distance": pdist(
            [transform(m, s).ravel() for m, s in zip(matrices, shapes, strict=True)]
        ),
    }


def cebus(scratch: Path) -> None:
    seconds = min(run("cebus", scratch / folder) for folder in ("warm", "cebus"))
    row("cebus: the whole command", "≤ 7 s", f"{seconds:.1f} s", seconds <= 7)
    report("cebus", scratch / "cebus", 1.14, 3.0)

    chosen = next(
        s["results"]["start"] for s in record(scratch / "cebus")["stages"] if "start" in s.get("results", {})
    )
    others = [name for name in cases(scratch / "cebus") if name != chosen]
    for name in (others[0], others[-1]):
        run("cebus", scratch / name, f"startname={name}")
    found = [distances(scratch / name) for name in ("cebus", others[0], others[-1])]
    for kind in found[0]:
        least = np.corrcoef([each[kind] for each in found]).min()
        row(f"cebus: three starts, least correlation of the {kind}", "≥ 0.99", f"{least:.4f}", least >= 0.99)

    seconds = run("cebus", scratch / "published", "method=published")
    mean = score.score_folder(scratch / "published" / "registered", DATA / "landmarks" / "cebus.npz")["mean"]
    row("cebus: the published method", "", f"{mean:.2f} mm in {seconds:.1f} s")


def mouse(scratch: Path) -> None:
    row("mouse: the whole command", "", f"{run('mouse', scratch):.1f} s")
    report("mouse", scratch, 0.173)


def femora(scratch: Path) -> None:
    run("femora", scratch)
    mean = score.score_folder(scratch / "registered", DATA / "landmarks" / "femora.npz")["mean"]
    row("femora: landmark transfer, mean", "≤ 1.93 mm", f"{mean:.3f} mm", mean <= 1.93)
    found = open_run(scratch)
    shapes = [score.read(scratch / "registered" / f"{name}.ply")[0] for name in found.names]
    ordinary = [np.sqrt(procrustes(a, b)[2]) for a, b in combinations(shapes, 2)]
    alike = np.corrcoef(ordinary, pdist(found.scores))[0, 1]
    row("femora: the scores' distances against scipy's Procrustes", "≥ 0.999", f"{alike:.5f}", alike >= 0.999)


def _molars(what: str, out: Path, judged: slice, target: float, *settings: str) -> None:
    seconds, known = run("landmarked_molars", out, *settings), np.load(DATA / "landmarks" / "molars.npz")
    there = [(out / "registered" / f"{name}.ply").exists() for name in known["names"]]
    fits = [score.read(out / "registered" / f"{name}.ply") for name in known["names"][there]]
    points = known["landmarks"][there].astype(float)
    radius = np.sqrt(points.var(axis=1).sum(axis=1)).mean()
    mean = score.landmark_transfer(fits, points[:, judged])["mean"] / radius
    row(f"molars: {what}", f"≤ {target:.0%}", f"{mean:.1%}, in {seconds:.0f} s", mean <= target)


def molars(scratch: Path) -> None:
    _molars("landmark transfer, in the landmarks' radius", scratch, slice(None), 0.13)


def steered(scratch: Path) -> None:
    known, path = np.load(DATA / "landmarks" / "molars.npz"), scratch / "half.csv"
    sets = zip(known["landmarks"].astype(float), known["names"].tolist(), strict=True)
    write_landmarks(path, [Landmarks(points[::2], (), name) for points, name in sets])
    what = "steered by every second landmark, and judged on the rest"
    _molars(what, scratch / "out", slice(1, None, 2), 0.09, f"landmarks={path}", "steer=true")


if __name__ == "__main__":
    print("| What | Target | Measured |\n|---|---|---|")
    for part in cebus, mouse, femora, molars, steered:
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder))
