"""A formula's Procrustes analysis of variance against R's vegan: its numbers and its time. About 2 minutes.

    python -m benchmarks.anova

It needs `Rscript` and the package vegan (Debian's r-cran-vegan).
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import row
from shapefilters.catalog.statistics.association_filters import generate_shape_association_maps
from shapefilters.catalog.statistics.formulas import Formula
from shapefilters.catalog.statistics.variables import Variable, grouping
from shapefilters.core.mesh.remesh import remesh
from shapefilters.core.statistics.association import permutation_test
from shapefilters.core.statistics.design import Design
from shapefilters.core.statistics.sample import Sample
from shapefilters.registry import filters
from tests.cohorts import variations
from tests.questions import adonis, document
from tests.shapes import blob

CASES, VERTICES, PERMUTATIONS = 200, 20_000, 10_000
FORMULA = "log(size) + sex + species"


def timed(function):
    """A result, with its seconds on the clock and of all cores together."""
    start = np.array([time.perf_counter(), time.process_time()])
    return function(), *(np.array([time.perf_counter(), time.process_time()]) - start)


def whole_shape(shapes, frame):
    """The p of each term without maps, from the coordinates, as adonis2 gives it."""
    variables = {name: grouping(name, frame[name].tolist()) for name in ("sex", "species")}
    variables["size"] = Variable("size", frame["size"].to_numpy())
    columns = [term.columns for term in Formula(FORMULA).terms(variables, np.ones(CASES, bool))]
    sample, none = Sample.of(shapes).condensed, np.empty((CASES, 0))
    designs = [
        Design.of(own, np.hstack([none, *columns[:i]]), np.hstack([none, *columns[i + 1 :]]))
        for i, own in enumerate(columns)
    ]
    return [permutation_test(design, sample, None, permutations=PERMUTATIONS, seed=0).p for design in designs]


if __name__ == "__main__":
    base, rng = remesh(blob(5), VERTICES), np.random.default_rng(0)
    shapes = variations(base, CASES, modes=20)
    table = {"sex": rng.choice(["F", "M"], CASES), "species": rng.choice(list("abc"), CASES)}
    frame = pd.DataFrame(table | {"size": np.sqrt(shapes.var(axis=1).sum(axis=1))})
    test = filters()[generate_shape_association_maps.__name__]
    test(document(shapes[:20], base.faces, **table), {"formula": FORMULA, "permutations": 19})  # Imports.
    doc = document(shapes, base.faces, **table)
    result, seconds, work = timed(lambda: test(doc, {"formula": FORMULA, "permutations": PERMUTATIONS}))
    measured = f"{seconds:.1f} s ({work:.1f} s of CPU)"
    row(f"{FORMULA}, with maps, pairs and disparity", "10 s", measured, seconds <= 10)

    with tempfile.TemporaryDirectory() as scratch:
        peer, peer_work = adonis(Path(scratch), shapes, frame, FORMULA, permutations=PERMUTATIONS)
    ours = [
        [r[key] for key in ("df", "sum_of_squares", "r_squared", "f")] for r in result["tests"] if "map" in r
    ]
    gap = np.abs(np.array(ours) / peer - 1).max()
    row("Degrees of freedom, sums of squares, R² and F", "adonis2's, to 1e-8", f"{gap:.0e}", gap <= 1e-8)
    work = timed(lambda: whole_shape(shapes, frame))[2]
    measured = f"{work:.2f} s of CPU; adonis2 {peer_work:.1f} s; {peer_work / work:.0f} times"
    row("The whole shape alone", "10 times faster", measured, peer_work >= 10 * work)
