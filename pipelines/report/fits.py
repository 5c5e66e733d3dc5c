"""The report's section on how each case was prepared and fitted."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from shapefilters.pipelines.cohort import Cohort
from shapefilters.pipelines.report.parts import Chart, Section, Series

Figures = Mapping[str, Mapping[str, Any]]  # By case, and then by name.

_CURVE_POINTS, _ALL_POINTS = 200, 20_000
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


def _losses(figures: Figures) -> Iterator[Series]:
    for case, found in figures.items():
        if count := len(loss := np.asarray(found.get("loss", ()))):
            points = min(count, _CURVE_POINTS, max(_ALL_POINTS // len(figures), 2))
            steps = np.linspace(0, count - 1, points).round().astype(int)
            yield Series(case, steps + 1, loss[steps])


def _vessel_lengths(figures: Figures) -> Iterator[Chart]:
    for chart, title in (("descending_lengths", "Descending aorta"), ("branch_lengths", "Arch branches")):
        series = []
        for stage in ("raw", "clipped"):
            prefix = f"{stage}_length_"
            found = [
                (key.removeprefix(prefix).replace("_", " "), value, case)
                for case, row in figures.items()
                for key, value in row.items()
                if key.startswith(prefix) and key.endswith("descending") == chart.startswith("descending")
            ]
            series += [Series(stage, *zip(*found, strict=True))] if found else []
        if series:
            caption = "Lengths along the centerline, as segmented and as clipped."
            yield Chart(chart, title, caption, "boxes", "Vessel", "Length (mm)", series)


def _profile(found: Mapping[str, Any], unit: str) -> Chart:
    positions, diameters = found["diameter_positions"], found["diameters"]
    titles = f"Along the centerline ({unit})", f"Diameter ({unit})"
    caption = "The diameter of the circle with each cross-section's area, from the inlet."
    return Chart(
        "profile", "Diameter profile", caption, "curves", *titles, [Series("diameter", positions, diameters)]
    )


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
    if losses := list(_losses(figures)):
        caption = "A curve for each case. It may jump where a finer level begins."
        charts.append(Chart("loss", "Registration loss", caption, "curves", "Step", "Loss", losses, log=True))
    if pairs := cohort.results.get("pairs"):
        charts.append(_against_landmarks(pairs, unit))
    if charts:
        yield Section("Fit of each case", charts=charts)
    profiles = {case: [_profile(found, unit)] for case, found in figures.items() if "diameters" in found}
    if (lengths := list(_vessel_lengths(figures))) or profiles:
        yield Section("Vessel lengths", charts=lengths, cases=profiles)
