"""A small cohort of generated abdominal aortas with their iliac arteries, segmented to assorted heights."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from shapefilters.core.arrays import normalised
from shapefilters.core.transform import compose
from shapefilters.core.vessels.tube import Tube
from shapefilters.io.meshes import write_mesh
from shapefilters.io.tables import write_table
from shapefilters.pipelines.demos._aortas import wall_of

_CASES = {
    **{f"control_{k}": ("control", 0.0) for k in range(1, 5)},
    **{f"aneurysm_{k}": ("aneurysm", 14.0 + 4 * k) for k in range(1, 5)},
}


def abdominal_tubes(
    seed: int, *, swelling: float = 0.0, height: float = 130.0, bend: float = 25.0
) -> list[Tube]:
    """The aorta, the left and the right iliac artery, and the renal arteries, in LPS and mm.

    The axes part at the origin, `height` below the top. `swelling` is added to the diameter below the
    renal arteries, and the iliac arteries turn back by `bend` degrees.
    """
    rng, up = np.random.default_rng(seed), np.linspace(height, 0, 40)
    radius, sway = rng.uniform(8.5, 10), rng.uniform(-6, 6)
    axis = np.column_stack([sway * np.sin(up / 40) ** 2, up**2 / 2500, up])
    tubes = [Tube(axis, radius + up / 100 + swelling / 2 * np.exp(-(((up - 52) / 15) ** 2) / 2))]
    along = np.linspace(0, 1, 12)[:, None]
    for side in (1, -1):
        way = normalised(np.array([side * rng.uniform(0.42, 0.6), np.tan(np.radians(bend)), -1]))
        tubes.append(Tube(along * rng.uniform(65, 80) * way, np.full(12, radius * rng.uniform(0.58, 0.66))))
    ostium = axis[np.abs(up - 98).argmin()]
    return tubes + [Tube(ostium + along * [side * 35, 6, -5], np.full(12, 2.8)) for side in (1, -1)]


def write_inputs(folder: Path) -> list[Path]:
    """Write the walls and a table of their groups, and return the run's inputs."""
    paths = []
    for seed, (name, (_, swelling)) in enumerate(_CASES.items()):
        rng = np.random.default_rng(seed)
        wall = wall_of(abdominal_tubes(seed, swelling=swelling, height=rng.uniform(115, 160)), 1.1)
        pose = compose(Rotation.random(random_state=rng).as_matrix(), rng.normal(0, 100, 3))
        paths.append(folder / f"{name}.ply")
        write_mesh(paths[-1], wall.transformed(pose))
    write_table(
        folder / "metadata.csv", [{"name": name, "group": group} for name, (group, _) in _CASES.items()]
    )
    return paths
