"""The maps that steps have painted on a model's mean, as scenes of the report."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from shapefilters.core.arrays import Indices
from shapefilters.core.colors import NO_VALUE
from shapefilters.layers import Layer
from shapefilters.pipelines.cohort import Cohort
from shapefilters.pipelines.report.parts import is_empty
from shapefilters.pipelines.report.views import View, color_map
from shapefilters.pipelines.wording import GROWTH, ends_of, label_of, number, unit_of

MEAN = "model"  # The id of the view that holds the mean's geometry.
_MOST_MAPS = 24
_OF_A_RESULT = ("map_", "allometry", "asymmetry_", "discriminant_")  # How the names of such layers begin.
_BESIDE_A_MAP = ("groups", "adjusted_for", "cases", "f", "r_squared", "p", "p_holm", "significant_share")


def _surface(layer: Layer, kept: Indices, title: str, unit: str) -> dict[str, Any]:
    """A layer that a step has coloured by its first values, and left grey in places."""
    key, values = next(iter(layer.scalars.items()))
    shown = np.where((np.asarray(layer.colors) == NO_VALUE).all(axis=1), np.nan, values)
    grey = "not significant, or not observed" if "p_familywise" in layer.scalars else "no value"
    painting = color_map(shown, title, unit=unit, ends=ends_of(key), grey=grey, kept=kept)
    return {"geometry": MEAN, "map": painting}


def _tests(cohort: Cohort) -> dict[str, dict[str, Any]]:
    """The test behind each map, by the name of its layer."""
    rows = [*cohort.results.get("tests", ()), *cohort.results.get("allometry_tests", ())]
    tests = {row["map"]: row for row in rows if "map" in row}
    if predicted := cohort.results.get("predicted"):
        groups = [row["actual"] for row in cohort.results["confusion"]]
        effect = f"per SD toward {groups[-1]}" if len(groups) == 2 else "per SD of the prediction"
        tests[f"discriminant_{predicted}"] = {"variable": f"the predicted {predicted}", "effect": effect}
    return tests


def _view(layer: Layer, kept: Indices, unit: str, test: Mapping[str, Any], place: int) -> View:
    key, effect = next(iter(layer.scalars)), test.get("effect") or ""
    legend, own = label_of(key), unit_of(key, unit)
    if effect.startswith("per "):
        own = f"{own} {effect}".strip()
    elif effect and key != "f":
        legend += f": {effect}"
    title = f"{test.get('response') or 'Shape'} against {test['variable']}" if test else label_of(layer.name)
    facts = [(label_of(key), number(test[key])) for key in _BESIDE_A_MAP if not is_empty(test.get(key))]
    scene = {"name": title, "surfaces": [_surface(layer, kept, legend, own)]}
    return View(f"map-{place}", "", [], [scene], title=title, unit=unit, facts=facts)


def maps_on_mean(
    cohort: Cohort, vertices: int, kept: Indices, unit: str
) -> tuple[list[dict[str, Any]], dict[str, View]]:
    """Scenes for the mean's own view; and, by its layer's name, a view of each map that a result has.

    The mean has so many `vertices`, of which the page's thinned one has `kept` some.
    """
    tests, fields = _tests(cohort), cohort.results.get("field_mesh_ids", ())
    painted = [
        (mesh_id, layer)
        for mesh_id, layer in cohort.shared.items()
        if len(layer.mesh.vertices) == vertices and layer.colors is not None and layer.scalars
        if "displacement" not in layer.scalars  # A mode's, for which there are the sliders.
    ]
    scenes, views = [], dict[str, View]()
    for mesh_id, layer in painted[:_MOST_MAPS]:
        key = next(iter(layer.scalars))
        if mesh_id in fields:
            field, _, kind = layer.name.rpartition("_")
            field, own = (label_of(field).lower(), unit) if field == GROWTH else (field, "")
            title = f"{label_of(kind)} of {field}"
            scenes.append({"name": title, "surfaces": [_surface(layer, kept, title, own)]})
        elif layer.name.startswith(_OF_A_RESULT):
            views[layer.name] = _view(layer, kept, unit, tests.get(layer.name, {}), len(views))
        else:
            surface = _surface(layer, kept, label_of(key), unit_of(key, unit))
            scenes.append({"name": label_of(layer.name), "surfaces": [surface]})
    return scenes, views
