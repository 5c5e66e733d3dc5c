"""The report's sections on a shape model."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from shapefilters.core.arrays import Indices, normalised
from shapefilters.core.colors import NO_VALUE
from shapefilters.io.models import Study
from shapefilters.pipelines.cohort import Cohort
from shapefilters.pipelines.report.parts import (
    Chart,
    Section,
    Series,
    View,
    color_map,
    geometry,
    packed,
    thinned,
)
from shapefilters.pipelines.report.pictures import upright
from shapefilters.pipelines.report.statistics import colouring_groups, statistics_sections

_VIEW_VERTICES = 40_000
_SLIDERS = 10
_MOST_MAPS = 16


def _maps(cohort: Cohort, study: Study, kept: Indices) -> Iterator[dict[str, Any]]:
    """A scene for each map that a step has painted on the mean."""
    effects = {f"map_{test['variable']}": test["effect"] for test in cohort.results.get("tests", [])[::-1]}
    for layer in cohort.shared.values():
        on_mean = layer.mesh.vertices.shape == study.model.mean.shape
        if on_mean and layer.colors is not None and layer.scalars and "displacement" not in layer.scalars:
            title, values = next(iter(layer.scalars.items()))
            shown = np.where((layer.colors == NO_VALUE).all(axis=1), np.nan, values)[kept]
            title = ", ".join(filter(None, [title, effects.get(layer.name)]))
            name = layer.name.replace("map_", "Where shape varies with ").replace("variance", "Variance")
            yield {
                "name": name,
                "surfaces": [{"geometry": 0, "map": color_map(shown, title.replace("_effect", ""))}],
            }


def _view(cohort: Cohort, study: Study) -> View:
    model = study.model
    mean, kept = thinned(model.mesh(), _VIEW_VERTICES)
    turn = upright(mean.vertices)
    if study.ends and len(mean.rims) > 1:  # A vessel stands on its two widest ends.
        feet = np.mean([mean.vertices[rim].mean(axis=0) for rim in sorted(mean.rims, key=len)[-2:]], axis=0)
        across = normalised(np.cross(turn[:, 1], mean.centroid - feet))
        turn = np.column_stack([across, turn[:, 1], np.cross(across, turn[:, 1])])
    basis = model.basis[:, :_SLIDERS].reshape(len(model.mean), 3, -1)[kept]
    modes = [
        {
            "share": float(variance / model.variances.sum()),
            "offsets": packed(np.sqrt(variance) * field @ turn),
        }
        for variance, field in zip(model.variances, basis.transpose(2, 0, 1), strict=False)
    ]
    scenes = [{"name": "Modes", "surfaces": [{"geometry": 0, "color": "#d6bea0"}], "modes": modes}]
    caption = (
        "Drag to turn the mean shape, and scroll to zoom. A slider adds standard deviations of a mode. "
        "In a map, grey is not significant at 5% over all vertices, or was not observed. "
        "The values per vertex are in the PLY files of shapes/."
    )
    shape = geometry(mean.with_vertices((mean.vertices - mean.centroid) @ turn))
    return View("model", caption, [shape], scenes + list(_maps(cohort, study, kept))[:_MOST_MAPS])


def _score_plot(cohort: Cohort, study: Study) -> Chart:
    scores = np.pad(study.model.scores, ((0, 0), (0, 1)))[:, :2]
    groups, names = colouring_groups(cohort, study.names), np.array(study.names)
    places = np.nan_to_num(groups.values, nan=len(groups.levels))
    series = [
        Series(level, scores[places == i, 0], scores[places == i, 1], names[places == i].tolist())
        for i, level in enumerate([*groups.levels, "no group"])
        if (places == i).any()
    ]
    shares = [*study.model.variances / study.model.variances.sum(), 0]
    x_title, y_title = (f"Mode {i + 1} ({shares[i]:.1%} of the variance)" for i in range(2))
    caption = "The principal component scores, as in scores.csv. Point at one to see its case."
    return Chart(
        "scores",
        "Scores" + f" by {groups.name}" * bool(groups.name),
        caption,
        "points",
        x_title,
        y_title,
        series,
        wide=True,
    )


def _unit_of(study: Study) -> str:
    return study.unit or "the files' unit"


def _quality(results: dict[str, Any], study: Study) -> Iterator[Chart]:
    length = f"RMS distance ({_unit_of(study)})"
    for name, y_title, caption in (
        ("compactness", "Share of the variance", "Higher is better."),
        ("generalisation", length, "The error of rebuilding a case that was left out. Lower is better."),
        ("specificity", length, "From a random shape to the nearest case. It also rises with real variety."),
    ):
        if name in results:
            curve = Series(name, np.arange(len(results[name])) + 1, results[name])
            yield Chart(name, name.capitalize(), caption, "lines", "Modes", y_title, [curve])


def model_sections(cohort: Cohort) -> Iterator[Section]:
    if not (study := cohort.side.get(Study)) or not len(study.model.scores):
        return
    model = study.model
    text = (
        f"{len(study.names)} cases of {len(model.mean):,} vertices. It takes {model.modes_for(0.9)} of the "
        f"{len(model.variances)} modes to hold 90% of the variance, and {model.modes_for(0.99)} to hold 99%."
    )
    charts = [_score_plot(cohort, study), *_quality(cohort.results, study)]
    yield Section("Shape model", text, _view(cohort, study), charts)
    yield from statistics_sections(cohort)
