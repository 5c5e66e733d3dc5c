"""How far landmarks land from their namesakes in a pair's fit, when half of them steer it.

python -m benchmarks.steering
"""

import numpy as np

from shapefilters.core.mesh.quality import folds
from shapefilters.core.procrustes.generalised import spread
from shapefilters.core.registration import Settings, Template, prepare
from shapefilters.core.registration.steering import are_mirrored, misses, steered
from shapefilters.core.transform import transform
from shapefilters.io.meshes import read_mesh
from tests.data import DATA

PAIRS, MIRROR = 20, np.diag([-1.0, 1, 1, 1])


def pair(folder, marks, rng):
    """Two specimens of one side, with their landmarks."""
    chosen = rng.choice(len(marks["names"]), 2, replace=False)
    source, target = (read_mesh(next(folder.glob(f"{name}.*"))) for name in marks["names"][chosen])
    points, goals = marks["landmarks"][chosen]
    if are_mirrored(points, goals, margin=1):
        source, points = source.transformed(MIRROR).flipped(), transform(MIRROR, points)
    return source, prepare(target), points, goals


def main():
    print("| Set | Fit | Steering landmarks, % of their RMS radius | The others | Fits with new folds |")
    for folder, name in (("landmarked_molars", "molars"), ("femora", "femora")):
        marks, rng = dict(np.load(DATA / "landmarks" / f"{name}.npz")), np.random.default_rng(1)
        rows = {"plain": [], "steered": []}
        for _ in range(PAIRS):
            source, target, points, goals = pair(DATA / folder, marks, rng)
            given = rng.permutation(len(points)) < len(points) / 2
            plain = Template(source, device="cpu").register(target)
            led = steered(source, target, points[given], goals[given], Settings())
            for found, fit in zip(rows.values(), (plain, led), strict=True):
                gaps = 100 * misses(source, fit.vertices, points, goals) / spread(goals)
                folded = len(folds(fit.surface)) > len(folds(prepare(source).mesh))
                found.append([gaps[given].mean(), gaps[~given].mean(), folded])
        for label, found in rows.items():
            near, others, folded = np.mean(found, axis=0)
            print(
                f"| {name} | {label} | {near:.1f} | {others:.1f} | {folded * PAIRS:.0f} of {PAIRS} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
