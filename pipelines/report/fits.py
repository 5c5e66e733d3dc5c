"""The report's section on how each case was prepared and fitted."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from shapefilters.pipelines.cohort import Cohort
from shapefilters.pipelines.report.parts import Chart, Section, Series, curve

Figures = Mapping[str, Mapping[str, Any]]  # By case, and then by name.

_FITS = {
    "mean_distance": ("Mean distance", "Between the registered mesh and the case's surface, both ways."),
    "hausdorff": ("Largest distance", "The Hausdorff distance between the two surfaces."),
    "psm": ("Procrustes surface metric", "From each superimposed specimen to the prototype."),
}


def figures_of(cohort: Cohort) -> Figures:
    return {case.source.name: case.findings.figures for case in cohort.cases}


def per_case(figures: Figures, key: str) -> Series:
    """One figure of the cases that have it."""
    values = {case: found[key] for case, found in figures.items() if key in found}
    return Series(key, list(values), list(values.values()))


def _against_landmarks(pairs: list[dict[str, Any]], unit: str) -> Chart:
    x, y = ([pair[key] for pair in pairs] for key in ("procrustes_gpa", "psm_gpsa"))
    series = Series("pairs", x, y, [f"{pair['first']} and {pair['second']}" for pair in pairs])
    caption = "A point for each pair of specimens."
    titles = "Procrustes distance of the landmarks", f"Procrustes surface metric ({unit})"
    return Chart("landmarks", "Surfaces against landmarks", caption, "points", *titles, [series])


def fit_sections(cohort: Cohort, unit: str) -> Iterator[Section]:
    figures = figures_of(cohort)
    charts = [
        Chart(key, title, caption, "bars", "Case", f"Distance ({unit})", [series])
        for key, (title, caption) in _FITS.items()
        if len((series := per_case(figures, key)).x) > 1
    ]
    steps = {case: np.asarray(found.get("loss", ())) for case, found in figures.items()}
    if losses := [curve(case, np.arange(len(y)) + 1, y, len(steps)) for case, y in steps.items() if len(y)]:
        caption = "A curve for each case. It may jump where a finer level begins."
        charts.append(Chart("loss", "Registration loss", caption, "curves", "Step", "Loss", losses, log=True))
    if pairs := cohort.results.get("pairs"):
        charts.append(_against_landmarks(pairs, unit))
    if charts:
        yield Section("Fit of each case", charts=charts)
