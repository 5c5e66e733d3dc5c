"""Four generated children, before and after expansion. `true_opening` is how far each suture opened."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from shapefilters.core.transform import compose
from shapefilters.io.meshes import write_mesh
from shapefilters.io.tables import write_table
from shapefilters.pipelines.demos._arches import generate_arch, on_base

_PATIENTS = (
    ("rapid", 10.5, 12, 5.0),
    ("rapid", 9.0, 18, 6.0),
    ("slow", 8.5, 24, 3.0),
    ("slow", 9.5, 20, 3.5),
)


def write_inputs(folder: Path) -> list[Path]:
    """Each child has a plaster cast before, and an intraoral scan after, with a milk tooth shed."""
    rows = []
    for seed, (group, age, months, opening) in enumerate(_PATIENTS):
        name, rng = f"patient_{seed + 1}", np.random.default_rng(seed)
        before = on_base(generate_arch(seed).mesh, 8, flare=4)
        after = generate_arch(seed, missing=((seed % 2, 3),), spacing=0.42, opening=opening).mesh
        files = {role: f"{name}_{role}.ply" for role in ("before", "after")}
        for mesh, file in zip((before, after), files.values(), strict=True):
            pose = compose(Rotation.random(random_state=rng).as_matrix(), rng.normal(0, 30, 3))
            write_mesh(folder / file, mesh.transformed(pose))
        rows.append(
            {"name": name, **files, "group": group, "age": age, "months": months, "true_opening": opening}
        )
    write_table(folder / "patients.csv", rows)
    return [folder / "patients.csv"]
