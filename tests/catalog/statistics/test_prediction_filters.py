import numpy as np
import pytest
from scipy import stats

from shapefilters.catalog.statistics.prediction_filters import generate_shape_prediction
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from tests.cohorts import varied_shapes
from tests.questions import document

SHAPES, FACES = varied_shapes(40, subdivisions=2, noise=0.01)
MEAN = Mesh(SHAPES.mean(axis=0), FACES)
CAP = MEAN.vertices[:, 2] > 0.6 * MEAN.vertices[:, 2].max()
BULGE = CAP[:, None] * MEAN.vertex_normals


def test_a_small_group_is_told_by_a_small_feature_which_the_map_shows(tmp_path):
    ill = np.arange(40) % 5 == 0
    doc = document(SHAPES + 0.3 * ill[:, None, None] * BULGE, FACES, ill=np.where(ill, "yes", "no"))
    doc.folder = tmp_path
    result = generate_shape_prediction(doc, predict="ill", table="p.csv")
    auc = result["prediction"][0]
    assert (auc["measure"], auc["value"], auc["high"]) == ("AUC", 1, 1) and 0.6 < auc["low"] < 0.95
    assert result["confusion"] == [
        {"actual": "no", "as no": 32, "as yes": 0},
        {"actual": "yes", "as no": 0, "as yes": 8},
    ]
    effect = doc[result["mesh_id"]].scalars["outward_effect"]
    assert effect[CAP].min() > effect[~CAP].max() and len(list(tmp_path.iterdir())) == 3


def test_the_auc_is_that_of_the_scores():
    result = generate_shape_prediction(document(SHAPES, FACES, coin="ab" * 20), predict="coin")
    scores = np.array([row["score"] for row in result["predictions"]])
    assert result["prediction"][0]["value"] == pytest.approx(
        stats.mannwhitneyu(scores[1::2], scores[::2])[0] / 400
    )


def test_a_subjects_other_scan_does_not_give_away_its_coin():
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(20), 2)
    shapes, found = SHAPES[patient] + rng.normal(0, 0.001, SHAPES.shape), {"auto": [], "none": []}
    for _ in range(6):
        doc = document(shapes, FACES, patient=patient, coin=rng.permutation(list("ab" * 10))[patient])
        for subject, values in found.items():
            values.append(
                generate_shape_prediction(doc, predict="coin", subject=subject)["prediction"][0]["value"]
            )
    assert np.mean(found["auto"]) == pytest.approx(0.5, abs=0.15) and np.mean(found["none"]) > 0.85


def test_a_number_is_predicted_to_within_its_noise():
    rng = np.random.default_rng(1)
    age, noise = rng.uniform(10, 60, 40), rng.normal(0, 3, 40)
    doc = document(SHAPES + 0.01 * (age + noise)[:, None, None] * BULGE, FACES, age=age)
    error, share = generate_shape_prediction(doc, predict="age")["prediction"]
    assert error["low"] < np.abs(noise).mean() < error["high"] < error["chance"] and share["value"] > 0.9


def test_a_group_of_one_is_named_and_left_out():
    doc = document(SHAPES[:10], FACES, genus="aaabbbcccd", lone="abbbbbbbbb")
    result = generate_shape_prediction(doc, predict="genus")
    assert (result["prediction_folds"], len(result["confusion"])) == (9, 3) and ": d." in result["notes"][0]
    with pytest.raises(BadInput, match="'lone' cannot be predicted"):
        generate_shape_prediction(doc, predict="lone")
