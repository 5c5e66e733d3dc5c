"""GPSA on the public skulls: time, landmark transfer, the prototype, and independence of the start.

python -m benchmarks.gpsa
"""

import tempfile
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist

from benchmarks import score
from benchmarks.measure import cost_of
from benchmarks.timing import row
from shapefilters.core.mesh import Mesh
from shapefilters.core.procrustes.generalised import superimpose
from shapefilters.core.transform import transform
from tests.commands import cases, record
from tests.data import DATA


def run(name: str, out: Path, *settings: str) -> float:
    cost = cost_of("run", "gpsa", DATA / name, "-o", out, *(f"--set={setting}" for setting in settings))
    if cost.status:
        raise SystemExit(f"Not every specimen of {name} is ok: {[r['reason'] for r in cases(out).values()]}")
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


def main(scratch: Path) -> None:
    print("| What | Target | Measured |\n|---|---|---|")
    seconds = min(run("cebus", scratch / folder) for folder in ("warm", "cebus"))
    row("cebus: the whole command", "≤ 7 s", f"{seconds:.1f} s", seconds <= 7)
    report("cebus", scratch / "cebus", 1.15, 3.0)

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
    row("mouse: the whole command", "", f"{run('mouse', scratch / 'mouse'):.1f} s")
    report("mouse", scratch / "mouse", 0.16)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
