"""Make an OpenFOAM case of one vessel that `virtual_cohort` wrote.    prepare.py RUN NAME CASE"""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas

from shapefilters.io.meshes import read_mesh

CELL = 0.004  # In metres. Cells are half as wide at the wall, and a quarter on the caps.

run, name, case = Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3])
openings = pandas.read_csv(run / "openings.csv", dtype={"name": str}, index_col=[0, 1]).loc[name]
inlet, surface = openings.loc["inlet"], run / "cfd" / f"{name}.stl"
to_metres = {"mm": 0.001, "cm": 0.01, "m": 1}[inlet["unit"]]
points = to_metres * read_mesh(surface).vertices
low, high = points.min(axis=0) - CELL, points.max(axis=0) + CELL
inside = [to_metres * (inlet[f"centre_{x}"] - inlet[f"normal_{x}"] * inlet["diameter"] / 4) for x in "xyz"]

shutil.copytree(Path(__file__).parent / "case", case)
(case / "constant" / "triSurface").mkdir()
shutil.copy(surface, case / "constant" / "triSurface" / "vessel.stl")
lines = [f"toMetres {to_metres};", f"inside ({' '.join(map(str, inside))});"]
for axis, start, end in zip("xyz", low, high, strict=True):
    lines.append(f"{axis}0 {start}; {axis}1 {end}; n{axis} {np.ceil((end - start) / CELL):.0f};")
lines += ["solids {", *(f"{patch} {{ name {patch}; }}" for patch in ["wall", *openings.index]), "}"]
(case / "system" / "vessel").write_text("\n".join(lines) + "\n")
flows = (f"#includeFunc flowRatePatch(name={patch})\n" for patch in openings.index)
(case / "system" / "flows").write_text("".join(flows))
