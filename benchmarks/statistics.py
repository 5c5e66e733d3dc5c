"""Shape statistics, on generated cohorts of 20,000 vertices. About 3 minutes."""

import resource
import subprocess
import sys
import time

import numpy as np
from sklearn.decomposition import PCA

from benchmarks.timing import best_time, row
from shapefilters.catalog.models.model_filters import generate_shape_model
from shapefilters.catalog.models.quality_filters import get_model_quality
from shapefilters.catalog.statistics.association_filters import generate_shape_association_maps
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.remesh import remesh
from shapefilters.document import Document
from shapefilters.layers import Layer
from tests.cohorts import variations
from tests.shapes import blob


def cohort(count):
    base = remesh(blob(5), 20_000)
    meshes = (Mesh(variations(base, 1, seed, modes=20)[0], base.faces) for seed in range(count))
    return {
        i: Layer(f"s{i}", mesh, case=f"s{i}", metadata={"group": "ab"[i % 2]})
        for i, mesh in enumerate(meshes)
    }


def curves(layers):
    doc = Document(layers)
    generate_shape_model(doc)
    return get_model_quality(doc)


def refitted_generalisation(rows, left_out):
    errors = []
    for i in left_out:
        peer = PCA(len(rows) - 2, svd_solver="full").fit(np.delete(rows, i, axis=0))
        offset = rows[i] - peer.mean_
        errors.append(offset @ offset - np.cumsum((peer.components_ @ offset) ** 2))
    return np.sqrt(np.mean(errors, axis=0) / (rows.shape[1] / 3))


def model(layers):
    seconds = best_time(lambda: curves(layers))
    rows, start = np.array([layer.mesh.vertices.ravel() for layer in layers.values()]), time.perf_counter()
    peer = refitted_generalisation(rows, range(len(rows)))
    ratio, gap = (
        (time.perf_counter() - start) / seconds,
        np.abs(curves(layers)["generalisation"][:-1] / peer - 1).max(),
    )
    measured = f"{seconds:.2f} s; {ratio:.0f} times; equal to {gap:.0e}"
    row(
        "PCA and three curves, 100 cases",
        "3 s; 20 times scikit-learn",
        measured,
        seconds <= 3 and ratio >= 20,
    )
    seconds = best_time(lambda: generate_shape_association_maps(Document(layers)), 1)
    row("10,000 permutations with a map", "10 s", f"{seconds:.1f} s", seconds <= 10)


def large_model():
    layers = cohort(2000)
    seconds = best_time(lambda: generate_shape_model(Document(layers)), 1)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    row(
        "PCA of 2,000 cases", "60 s, 3 GB", f"{seconds:.0f} s, {memory:.2f} GB", seconds <= 60 and memory <= 3
    )


if __name__ == "__main__":
    if sys.argv[1:] == ["large"]:
        large_model()
    else:
        model(cohort(100))
        subprocess.run(
            [sys.executable, "-m", "benchmarks.statistics", "large"], check=True
        )  # For its own peak.
