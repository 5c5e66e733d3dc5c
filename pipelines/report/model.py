"""The report's section on a shape model."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from shapefilters.catalog.statistics.variables import grouping
from shapefilters.core.arrays import Floats
from shapefilters.core.errors import BadInput
from shapefilters.io.metadata import INSTRUCTIONS
from shapefilters.io.models import Study
from shapefilters.io.tables import as_numbers
from shapefilters.pipelines.cohort import Cohort
from shapefilters.pipelines.columns import used_columns
from shapefilters.pipelines.report.maps import MEAN, maps_on_mean
from shapefilters.pipelines.report.parts import Chart, Section, Series, listed
from shapefilters.pipelines.report.poses import cohort_turn
from shapefilters.pipelines.report.statistics import statistics_sections
from shapefilters.pipelines.report.views import BONE, View, geometry, packed, thinned, upright
from shapefilters.pipelines.wording import heading_of, headlines

_VIEW_VERTICES = 30_000
_MODES = 10  # That have a slider, and can be an axis.
_MOST_GROUPS = 12


def _mean_view(cohort: Cohort, study: Study, unit: str) -> tuple[View, dict[str, View]]:
    """The mean with its modes and its plain maps; and a view of each map that belongs to a result."""
    model = study.model
    mean, kept = thinned(model.mesh(), _VIEW_VERTICES)
    turn = cohort_turn(cohort)
    turn = upright(mean.vertices) if turn is None else turn
    basis = model.basis[:, :_MODES].reshape(len(model.mean), 3, -1)[kept]
    modes = [
        {
            "share": float(variance / model.variances.sum()),
            "offsets": packed(np.sqrt(variance) * field @ turn),
        }
        for variance, field in zip(model.variances, basis.transpose(2, 0, 1), strict=False)
    ]
    plain, maps = maps_on_mean(cohort, len(model.mean), kept, unit)
    scenes = [{"name": "Modes", "surfaces": [{"geometry": 0, "color": BONE}], "modes": modes}, *plain]
    caption = (
        "A slider adds standard deviations of a mode. The values per vertex are in the files of shapes/."
    )
    shape = geometry(mean.with_vertices(mean.vertices @ turn))
    return View(MEAN, caption, [shape], scenes, title="Mean shape", unit=unit), maps


def _colors(cohort: Cohort, names: tuple[str, ...], unit: str) -> list[dict[str, Any]]:
    """What the points can be coloured by: the groups and covariates that were used, and the main figures."""
    cases = {case.source.name: case for case in cohort.cases}
    if not cases.keys() >= set(names):  # The model came from a file.
        return []
    tested = {test["variable"] for test in cohort.results.get("tests", ()) if test["test"] == "groups"}
    groups, scales = [], []
    for key in (key for key in used_columns(cohort) if key not in INSTRUCTIONS):
        cells, numbers = [cases[name].source.metadata.get(key, "") for name in names], None
        with suppress(BadInput):
            numbers = None if {key, f"table_{key}"} & tested else as_numbers(cells)
        if numbers is not None:
            scales.append({"title": key, "values": listed(numbers)})
        elif 1 < len((found := grouping(key, cells)).levels) <= _MOST_GROUPS:
            groups.append({"title": key, "values": listed(found.values), "levels": found.levels})
    for key in headlines(cases[names[0]].findings.figures):
        values = np.array([cases[name].findings.figures.get(key, np.nan) for name in names], float)
        if not key.startswith("pc") and len(set(values[np.isfinite(values)])) > 1:
            scales.append({"title": heading_of(key, unit), "values": listed(values)})
    return sorted(groups, key=lambda found: found["title"] not in tested) + scales


def _ordination(cohort: Cohort, study: Study, unit: str) -> Chart:
    scores: Floats = np.pad(study.model.scores, ((0, 0), (0, 1)))
    shares = [*study.model.variances / study.model.variances.sum(), 0]
    axes = [
        {"title": f"Mode {i + 1} ({shares[i]:.1%} of the variance)", "values": listed(scores[:, i])}
        for i in range(np.clip(len(shares) - 1, 2, _MODES))
    ]
    colors, names = _colors(cohort, study.names, unit), np.array(study.names)
    groups = colors[0] if colors and "levels" in colors[0] else {"levels": [], "values": [None] * len(names)}
    levels = [*enumerate(groups["levels"]), (None, "no group" if groups["levels"] else "cases")]
    series = [
        Series(str(level), scores[among, 0], scores[among, 1], names[among].tolist())
        for place, level in levels
        if (among := np.array([value == place for value in groups["values"]])).any()
    ]
    caption = (
        "The principal component scores, as in scores.csv, on equal scales. Click a point to open its case."
    )
    choices = {"names": study.names, "axes": axes, "colors": colors}
    titles = str(axes[0]["title"]), str(axes[1]["title"])
    return Chart("scores", "Scores", caption, "points", *titles, series, wide=True, choices=choices)


def _quality(results: Mapping[str, Any], unit: str) -> Iterator[Chart]:
    length = f"RMS distance ({unit})"
    for name, y_title, caption in (
        ("compactness", "Share of the variance", "Higher is better."),
        ("generalisation", length, "The error of rebuilding a case that was left out. Lower is better."),
        ("specificity", length, "From a random shape to the nearest case. It also rises with real variety."),
    ):
        if name in results:
            curve = Series(name, np.arange(len(results[name])) + 1, results[name])
            yield Chart(name, name.capitalize(), caption, "lines", "Modes", y_title, [curve])


def model_sections(cohort: Cohort, unit: str) -> Iterator[Section]:
    if not (study := cohort.side.get(Study)) or not len(study.model.scores):
        return
    model = study.model
    text = (
        f"{len(study.names)} cases of {len(model.mean):,} vertices. It takes {model.modes_for(0.9)} of the "
        f"{len(model.variances)} modes to hold 90% of the variance, and {model.modes_for(0.99)} to hold 99%."
    )
    view, maps = _mean_view(cohort, study, unit)
    yield Section(
        "Shape model", text, view, [_ordination(cohort, study, unit), *_quality(cohort.results, unit)]
    )
    yield from statistics_sections(cohort, maps)
