"""A small cohort of generated aortas, healthy and diseased, in assorted poses, units and endings."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from shapefilters.core.transform import compose
from shapefilters.core.units import MILLIMETRES
from shapefilters.io.meshes import write_mesh
from shapefilters.io.tables import write_table
from shapefilters.pipelines.demos._aortas import Swelling, random_aorta

_CASES = {
    **{f"control_{k}": ("control", ()) for k in range(1, 5)},
    **{f"aneurysm_{k}": ("aneurysm", (Swelling(-66, 20.0 + 2 * k, 16),)) for k in range(1, 5)},
}


def write_inputs(folder: Path) -> list[Path]:
    """Write the walls and a table of their groups, and return the run's inputs."""
    paths = []
    for seed, (name, (_, swellings)) in enumerate(_CASES.items()):
        unit, rng = list(MILLIMETRES)[seed % len(MILLIMETRES)], np.random.default_rng(seed)
        ends, ascending = "capped" if seed % 2 else "open", rng.uniform(58, 68)
        wall = random_aorta(seed, swellings=swellings, ends=ends, ascending=ascending).mesh()
        pose = compose(Rotation.random(random_state=rng).as_matrix(), rng.normal(0, 100, 3))
        paths.append(folder / f"{name}.ply")
        write_mesh(paths[-1], wall.transformed(compose(np.eye(3) / MILLIMETRES[unit]) @ pose))
    write_table(
        folder / "metadata.csv", [{"name": name, "group": group} for name, (group, _) in _CASES.items()]
    )
    return paths
