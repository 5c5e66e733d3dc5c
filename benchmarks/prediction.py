"""Prediction with shuffled labels, and of the genus of real molars. About 2 minutes.

    python -m benchmarks.prediction [MOLAR_RUN]

The molars are those of Boyer and others (2011), in the folder that SHAPEFILTERS_SHARED names. Their GPSA run
is made unless its folder is given.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import procrustes
from scipy.spatial.distance import pdist, squareform

import shapefilters
from benchmarks.timing import row
from shapefilters.catalog.statistics.prediction_filters import generate_shape_prediction
from tests.cohorts import varied_shapes
from tests.data import SHARED
from tests.questions import document

STUDIES = 100
# Each design's subjects in the two groups, and its cases of each subject.
DESIGNS = {"20 and 20": ((20, 20), 1), "8 and 32": ((8, 32), 1), "4 and 4, two cases of each": ((4, 4), 2)}


def shuffled(name, counts, scans):
    subjects, found = np.repeat(np.arange(sum(counts)), scans), []
    for seed in range(STUDIES):
        rng, (shapes, faces) = np.random.default_rng(seed), varied_shapes(sum(counts), seed, subdivisions=1)
        shapes = shapes[subjects] + rng.normal(0, 0.002, shapes[subjects].shape)
        labels = rng.permutation(np.repeat(["a", "b"], counts))[subjects]
        doc = document(shapes, faces, group=labels, patient=subjects)
        auc, balanced, _ = generate_shape_prediction(doc, predict="group", seed=seed)["prediction"]
        found.append([auc["value"], balanced["value"], auc["low"] > 0.5, balanced["low"] > 0.5])
    auc, balanced, *above = np.mean(found, axis=0)
    measured = f"AUC {auc:.3f}, balanced accuracy {balanced:.3f}; interval above chance in {max(above):.0%}"
    row(f"Shuffled labels, {name}", "0.5", measured, max(abs(auc - 0.5), abs(balanced - 0.5)) <= 0.05)


def superimposed(landmarks):
    """The experts' landmarks on their mean, by SciPy, which also mirrors."""
    mean = landmarks[0]
    for _ in range(5):
        fitted = np.array([procrustes(mean, points)[1] for points in landmarks])
        mean = fitted.mean(axis=0)
    return fitted


def right_answers(doc, shapes, genus):
    """How many specimens get their genus from all others: by our filter, and from the nearest of them."""
    found = generate_shape_prediction(doc, predict="genus", predictfolds=0)["predictions"]
    known = genus != ""
    distances = squareform(pdist(shapes[known].reshape(known.sum(), -1))) + np.diag([np.inf] * known.sum())
    nearest = genus[known][distances.argmin(axis=1)] == genus[known]
    return sum(case["actual"] == case["predicted"] for case in found), int(nearest.sum()), len(found)


def molars(data, out):
    if not (out / "run.json").exists():
        shapefilters.run_pipeline("gpsa", data / "landmarked_molars", out)
    run, experts = shapefilters.open_run(out), np.load(data / "landmarks" / "molars.npz")
    taxa = pd.read_csv(data / "landmarks" / "molars_taxa.csv", index_col="name").fillna("")
    genus = taxa.loc[run.names, "genus"].to_numpy(str)
    marks = superimposed(experts["landmarks"][[list(experts["names"]).index(name) for name in run.names]])
    surfaces = document(run.shapes, run.faces, {"observed": run.observed}, genus=genus)
    ours = right_answers(surfaces, run.shapes, genus)
    theirs = right_answers(document(marks, np.array([[0, 1, 2]]), genus=genus), marks, genus)
    for place, way in enumerate(["the filter", "the nearest specimen"]):
        what = f"Genus of {ours[2]} molars ({len(run.names)} of {len(run.cases)} included), by {way}"
        row(what, f"{theirs[place]} from landmarks", str(ours[place]), ours[place] >= theirs[place])


if __name__ == "__main__":
    for design, (sizes, repeats) in DESIGNS.items():
        shuffled(design, sizes, repeats)
    with tempfile.TemporaryDirectory() as scratch:
        molars(SHARED / "data", Path([*sys.argv, scratch][1]))
