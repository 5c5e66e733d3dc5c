"""Each question reaches its filter from a run, and its answer reaches the folder and the report."""

import shutil

import numpy as np
import pandas as pd
import pytest

import shapefilters
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.io.meshes import write_mesh
from shapefilters.pipelines.demos.gpsa import Crown

NAMES = [f"p{subject}_{side}" for subject in range(6) for side in "LR"]
TABLE = pd.DataFrame(
    {"file": [*NAMES, "copy"], "diet": ["leaves", "leaves", "fruit", "fruit"] * 3 + ["leaves"]}
)


@pytest.fixture(scope="module")
def teeth(tmp_path_factory):
    """Both sides of six subjects, and a copy. Eaters of fruit have higher cusps, and 2 more of a field."""
    folder = tmp_path_factory.mktemp("teeth")
    for place, name in enumerate(NAMES):
        subject, fruit = place // 2, place // 2 % 2
        crown, rng = Crown.random(subject, 0.8 + 0.4 * fruit).mesh(400), np.random.default_rng(place)
        crown = crown.with_vertices(crown.vertices * rng.normal(1, 0.01, 3))
        crown = Mesh(crown.vertices * [-1, 1, 1], crown.faces).flipped() if name.endswith("L") else crown
        enamel = rng.normal(2 * fruit, 0.1, len(crown.vertices))
        write_mesh(folder / f"{name}.ply", crown, scalars={"enamel": enamel})
    shutil.copy(folder / "p0_R.ply", folder / "copy.ply")
    return folder


def test_a_run_answers_every_question(teeth, tmp_path):
    values = {"formula": "diet", "response": "enamel", "predict": "diet", "allometry": "common"}
    run = shapefilters.run_pipeline(
        "gpsa", teeth, tmp_path, metadata=TABLE, values=values | {"permutations": 99}
    )
    test = run.table("tests.csv").iloc[0]
    assert (test["response"], test["cases"], test["subjects"]) == ("enamel", 13, 6) and test[
        "r_squared"
    ] > 0.99
    assert run.cases["same_as"].dropna().to_dict() == {"p0_R": "copy"}
    assert run.table("prediction.csv")["value"].tolist() == [1, 1, 1]
    assert run.table("asymmetry.csv")["df"].tolist() == [1, 5]
    assert run.table("allometry.csv")["variable"].tolist() == ["log(size)"]
    sizes = run.table("semilandmarks.csv")["centroid_size"]
    assert np.corrcoef(sizes, run.cases["size"])[0, 1] > 0.99 and (tmp_path / "semilandmarks.tps").exists()
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(title in page for title in ("How each column was read", "Confusion matrix", "Asymmetry and"))
    again = run.meshset().generate_shape_association_maps(groups="diet", response="enamel", permutations=99)
    assert again["tests"][0]["f"] == pytest.approx(test["f"], rel=1e-3)


@pytest.mark.parametrize("name", ["groups", "formula", "predict", "allometry", "subject"])
def test_a_bad_name_is_refused_before_any_work(teeth, tmp_path, name):
    with pytest.raises(BadInput, match="Did you mean 'diet'"):
        shapefilters.run_pipeline("gpsa", teeth, tmp_path / "out", metadata=TABLE, values={name: "deit"})
    assert not (tmp_path / "out").exists()
