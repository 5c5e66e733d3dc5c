"""What users stored with a release opens whole in every later one. The files here are never rewritten."""

from pathlib import Path

import numpy as np
import pytest

from shapefilters.io.models import read_model
from shapefilters.io.scripts import read_script
from shapefilters.session.steps import read_steps, step_named

HERE = Path(__file__).parent


@pytest.mark.parametrize("path", sorted(HERE.glob("*.mlx")), ids=lambda path: path.name)
def test_a_saved_pipeline_keeps_every_step_and_value(path):
    for entry, step in zip(read_script(path), read_steps(path), strict=True):
        stored = {param.attributes["name"]: param.attributes["value"] for param in entry.params}
        again = {param.attributes["name"]: param.attributes["value"] for param in step.entry().params}
        assert step.entry().name == entry.name and stored.items() <= again.items()


def test_a_model_of_format_1_opens_with_its_recipe():
    study = read_model(HERE / "model-1.h5")
    assert (len(study.names), study.unit, len(study.ends.names)) == (3, "mm", 5)
    assert study.template.shape == study.model.mean.shape
    assert np.allclose(study.model.scores.var(axis=0, ddof=1), study.model.variances)
    for stored in study.steps:
        assert stored["values"].items() <= step_named(stored["filter"]).spec.check(stored["values"]).items()
