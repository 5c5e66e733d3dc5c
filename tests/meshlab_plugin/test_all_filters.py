"""Every filter of the registry through real MeshLab, against Python's results; and the pipelines."""

import re
from contextlib import chdir

import numpy as np
import pytest

from shapefilters.io.models import write_model
from shapefilters.meshlab_plugin.log import figure_lines
from shapefilters.pipelines.demos.virtual_cohort import aorta_model
from shapefilters.registry import filters
from tests.commands import cases
from tests.meshlab_plugin import scenes

_NUMBER = r"-?\b\d+\.?\d*(?:e[-+]?\d+)?"
_NAMED = (scenes.casts, scenes.aortas, scenes.forks, scenes.crowns, scenes.warps)


@pytest.fixture(scope="module")
def in_python(home, tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("python")):
        made = {scene.__name__: scene(folder) for scene in _NAMED}
        used = {step.name for scene in made.values() for step in scene.steps}
        return made | {"blobs": scenes.blobs(sorted(filters().keys() - used))}


def assert_logged(lines, result, name):
    """Each figure is in the log, to nearly all of the six digits that it shows."""
    for expected in figure_lines({key: value for key, value in result.items() if key != "reason"}):
        wording, numbers = re.sub(_NUMBER, "#", expected), np.array(re.findall(_NUMBER, expected), float)
        alike = [
            np.array(re.findall(_NUMBER, line), float)
            for line in lines
            if re.sub(_NUMBER, "#", line) == wording
        ]
        assert any(np.allclose(found, numbers, rtol=1e-4, atol=1e-5) for found in alike), (
            name,
            expected,
            lines,
        )


@pytest.mark.parametrize("name", [*(scene.__name__ for scene in _NAMED), "blobs"])
def test_meshlab_gives_the_figures_and_layers_that_python_gives(name, in_python, meshlab):
    scene = in_python[name]
    window = meshlab(**scene.meshes)
    logs = window.replay([step.entry() for step in scene.steps])
    for lines, result, step in zip(logs, scene.results, scene.steps, strict=True):
        assert_logged(lines, result, step.name)

    layers = window.layers()
    assert (list(layers), window.current) == (list(scene.layers), scene.current)
    for layer, expected in zip(layers.values(), scene.layers.values(), strict=True):
        facts = [(x.name, x.case, x.visible, x.side.keys(), x.scalars.keys()) for x in (layer, expected)]
        assert facts[0] == facts[1]
        np.testing.assert_array_equal(layer.mesh.faces, expected.mesh.faces)
        np.testing.assert_array_equal(layer.edges, expected.edges)
        size = abs(expected.world.vertices).max()
        np.testing.assert_allclose(layer.world.vertices, expected.world.vertices, rtol=0, atol=1e-5 * size)
        if expected.colors is not None:
            np.testing.assert_allclose(layer.colors.astype(int), expected.colors, atol=1)


def test_a_pipeline_of_pairs_runs_on_the_picked_layers(in_python, meshlab, tmp_path):
    pair = scenes.cast_pair()
    window = meshlab(after=pair["after"], before=pair["before"])
    log = window.apply("Pipeline palatal_expansion", beforemesh=1, aftermesh=0, out="results")
    expected = next(r for r in in_python["casts"].results if "expansion_percent" in r)["expansion_percent"]
    logged = next(line for line in log if line.startswith("expansion_percent:"))
    assert float(logged.split()[-1]) == pytest.approx(expected, abs=0.02)
    assert float(cases(tmp_path / "results")["before"]["expansion_percent"]) == pytest.approx(
        expected, abs=0.02
    )
    layers = window.layers()
    assert not layers[0].visible and not layers[1].visible
    assert len(layers[1].mesh.faces) == len(pair["before"].faces)
    (shown,) = (layer for layer in layers.values() if layer.visible and layer.edges is None)
    assert shown.colors is not None and "signed_distance" in shown.scalars


def test_a_cohort_pipeline_runs_on_the_visible_layers_and_leaves_its_model(meshlab, tmp_path):
    window = meshlab(**scenes.crown_cohort(tmp_path))
    window.apply("Choose Current and Visible Layers", hidden="5")
    dialog = window.choose("Pipeline gpsa", set="sample=20")
    window.press_apply(dialog)
    assert "Did you mean 'samples'?" in window.dismiss_failure()
    window.close_dialog(dialog)
    window.apply("Pipeline gpsa", set="samples=20 permutations=99", metadata="species.csv")
    rows = cases(tmp_path / "gpsa_results")
    assert {name: row["species"] for name, row in rows.items()} == {
        f"crown{i}": "xy"[i % 2] for i in range(5)
    }
    assert (tmp_path / "gpsa_results/report.html").exists()
    before = window.layers()
    assert [layer.case for i, layer in before.items() if i > 5 and layer.case] == list(rows)
    assert [i for i, layer in before.items() if layer.visible] == [window.current]
    window.apply("Random Shapes", count=2)
    assert len(window.layers()) == len(before) + 2


def test_a_models_pipeline_runs_in_an_empty_project_and_erases_no_earlier_run(meshlab, tmp_path):
    write_model(tmp_path / "model.h5", aorta_model(vertices=1500))
    window = meshlab()
    for count in (2, 1):
        window.apply("Pipeline virtual_cohort", model="model.h5", out="drawn", set=f"count={count}")
    assert [len(cases(tmp_path / name)) for name in ("drawn", "drawn_2")] == [2, 1]
    assert len(window.layers()) == 3
