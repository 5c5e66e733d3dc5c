"""Generated cohorts with a table, for the filters that test and predict."""

import shutil
import subprocess

import numpy as np
import pytest

from shapefilters.core.mesh import Mesh
from shapefilters.document import Document
from shapefilters.layers import Layer

needs_vegan = pytest.mark.skipif(not shutil.which("Rscript"), reason="R with vegan is absent")


def document(shapes, faces, scalars=None, **columns):
    """Layers s0, s1, … with (N, n) values per vertex, and each its row of these columns."""
    return Document(
        {
            i: Layer(
                f"s{i}",
                Mesh(shape, faces),
                case=f"s{i}",
                scalars={name: values[i] * 1.0 for name, values in (scalars or {}).items()},
                metadata={name: str(cells[i]) for name, cells in columns.items()},
            )
            for i, shape in enumerate(shapes)
        }
    )


def adonis(folder, shapes, frame, formula, by="terms", permutations=9):
    """vegan's degrees of freedom, sums of squares, R² and F for each term, and its seconds of CPU."""
    np.ascontiguousarray(shapes, float).tofile(folder / "y.bin")
    frame.to_csv(folder / "x.csv", index=False)
    code = f"""
        if (!requireNamespace("vegan", quietly = TRUE)) quit(status = 9)
        x <- read.csv("x.csv", stringsAsFactors = TRUE)
        y <- matrix(readBin("y.bin", "double", {shapes.size}), nrow(x), byrow = TRUE)
        time <- system.time(found <- vegan::adonis2(
            y ~ {formula}, x, method = "euclidean", by = "{by}", permutations = {permutations}
        ))
        cat(sprintf("%.17g", c(time[1] + time[2], t(head(as.matrix(found), -2)[, 1:4, drop = FALSE]))))
    """
    done = subprocess.run(["Rscript", "-"], input=code, cwd=folder, capture_output=True, text=True)
    if done.returncode == 9:
        pytest.skip("vegan is absent")
    assert done.returncode == 0, done.stderr
    seconds, *table = map(float, done.stdout.split())
    return np.reshape(table, (-1, 4)), seconds
