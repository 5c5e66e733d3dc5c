"""The report's section on palatal expansion. The casts are drawn from the marks on their layers."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from shapefilters.catalog.dental.tooth_figures import MEASURES, TEETH, VISITS
from shapefilters.catalog.dental.visits import PATIENT, VISIT, YEARS
from shapefilters.core.dental.measures import Movement
from shapefilters.pipelines.cohort import Cohort
from shapefilters.pipelines.columns import used_columns
from shapefilters.pipelines.report.fits import Figures, per_case
from shapefilters.pipelines.report.parts import Chart, Grid, Section, Series
from shapefilters.pipelines.wording import heading_of

Rows = list[dict[str, Any]]

_LEADING = (
    "expansion_percent",
    "expansion_low",
    "expansion_high",
    "canine_width_change",
    "molar_width_change",
)
_FURTHER = (
    *("arch", "held_still", "teeth_note", "affine_error", "affine_error_variance", "rigid_error"),
    *("rigid_error_variance", "chosen_sigma", "axis_angle"),
)


def _charts(figures: Figures) -> Iterator[Chart]:
    value, low, high = (per_case(figures, f"expansion_{part}") for part in ("percent", "low", "high"))
    expansion = [replace(value, low=low.y, high=high.y)]
    yield Chart(
        "expansion",
        "Transverse expansion",
        "With its 95% interval. It includes growth.",
        "bars",
        "Patient",
        "Expansion (%)",
        expansion,
    )
    teeth = [tooth.replace("_", " ") for tooth in TEETH.values()]
    widths = [
        Series(name, teeth, [found[f"{tooth}_width_change"] for tooth in TEETH.values()])
        for name, found in figures.items()
    ]
    caption = (
        "Between the centres of the same crowns, a line for each patient. "
        "In a child, milk molars stand in for the premolars."
    )
    yield Chart("widths", "Change in width", caption, "lines", "Teeth", "Change (mm)", widths)
    edges = next(iter(figures.values()))["error_bins"][:-1]
    middles = edges + (edges[1] - edges[0]) / 2
    histograms = [
        Series(fit, middles, np.mean([found[f"{fit}_error_histogram"] for found in figures.values()], axis=0))
        for fit in ("affine", "rigid")
    ]
    caption = (
        "The mean over these patients; the last bar holds all beyond. Each one's is in error_histograms.csv."
    )
    yield Chart(
        "errors", "Alignment error", caption, "steps", "Distance (mm)", "Share of the surface", histograms
    )


def _over_visits(visits: Rows) -> Chart:
    time, title = (YEARS, "Years since the first visit") if visits[0][YEARS] is not None else (VISIT, "Visit")
    patients: dict[str, Rows] = {}
    for row in visits:
        if row["status"] != "review":
            patients.setdefault(row[PATIENT], []).append(row)
    series = [
        Series(patient, [row[time] for row in rows], [row["molar_width_change"] for row in rows])
        for patient, rows in patients.items()
    ]
    caption = "Since each patient's first visit. Every measure is in visits.csv."
    return Chart("over_visits", "Molar width over the visits", caption, "lines", title, "Change (mm)", series)


def _worded(rows: Rows) -> Rows:
    return [row | {"figure": heading_of(row["figure"], "mm")} for row in rows if row["n"]]


def _patient(figures: dict[str, Any]) -> list[Grid | Chart]:
    measures = [
        {"measure": heading_of(name, "mm")}
        | {end: round(figures[f"{name}_{end}"], 2) + 0.0 for end in (*VISITS, "change")}
        for name in MEASURES
        if np.isfinite(figures.get(f"{name}_change", np.nan))
    ]
    teeth = [
        {"tooth": row["tooth"] or f"{row['likeliest'] or ''}?", "found_in": row["found_in"]}
        | {key: round(row[key], 2) + 0.0 for key in Movement._fields}
        for row in figures.get("teeth", ())
    ]
    caption = (
        f"Against {figures.get('held_still')}. Tip is positive toward the midline, torque outward, and "
        "rotation with the mesial side outward. The same table is in teeth.csv."
    )
    grids = Grid("Widths and depths", figures.get("teeth_note", ""), measures), Grid("Teeth", caption, teeth)
    return [grid for grid in grids if grid.rows]


def expansion_sections(cohort: Cohort) -> Iterator[Section]:
    cases = [case for case in cohort.cases if case.active and "expansion_percent" in case.findings.figures]
    if not cases:
        return
    used = [key for key in used_columns(cohort) if key != "status"]
    rows = [
        {"name": case.source.name, "status": case.findings.status}
        | {key: case.source.metadata.get(key, "") for key in used}
        | {key: case.findings.figures.get(key) for key in _LEADING + _FURTHER}
        | {f"sigma_{i}": float(s) for i, s in enumerate(case.findings.figures["singular_values"], 1)}
        for case in cases
    ]
    caption = "The singular values, and the chosen one's angle to the transverse direction, are diagnostics."
    grids = [Grid("Patients", caption, rows, leading=2 + len(used) + len(_LEADING))]
    if comparisons := cohort.results.get("comparisons"):
        caption = (
            "Each group less its reference, with the 95% interval. The same table is in comparisons.csv."
        )
        grids.append(Grid("Groups compared", caption, _worded(comparisons)))
    if len(cases) > 1 and (summary := cohort.results.get("summary")):
        caption = (
            "Over the patients in the analysis, with the mean's 95% interval, and the p of a change "
            "against none. The same table is in summary.csv."
        )
        grids.append(Grid("Summary by group", caption, _worded(summary)))
    included = {case.source.name: case.findings.figures for case in cases if case.included}
    charts = list(_charts(included)) if included else []
    if visits := cohort.results.get("visits"):
        charts.append(_over_visits(visits))
    text = "The change between two scans includes growth. The charts show the patients in the analysis."
    pages = {case.source.name: _patient(case.findings.figures) for case in cases}
    yield Section("Palatal expansion", text, charts=charts, grids=grids, cases=pages)
