"""The report's section on the measures of vessels."""

from collections.abc import Iterator
from dataclasses import replace

from shapefilters.catalog.vessels.vessel_layers import kept
from shapefilters.core.arrays import Floats
from shapefilters.core.vessels.profile import Profile
from shapefilters.pipelines.cohort import Case, Cohort
from shapefilters.pipelines.report.fits import Figures, figures_of, per_case
from shapefilters.pipelines.report.parts import Chart, Section, Series, curve

_DIAMETER = "The diameter of the circle with each cross-section's area."


def _lengths(figures: Figures) -> Iterator[Chart]:
    for chart, title in (("descending_lengths", "Descending aorta"), ("branch_lengths", "Arch branches")):
        series = []
        for stage, name in (("raw", "as segmented"), ("clipped", "as cut")):
            prefix = f"{stage}_length_"
            found = [
                (key.removeprefix(prefix).replace("_", " "), value, case)
                for case, row in figures.items()
                for key, value in row.items()
                if key.startswith(prefix) and key.endswith("descending") == chart.startswith("descending")
            ]
            series += [Series(name, *zip(*found, strict=True))] if found else []
        if len(series) > 1:
            yield Chart(chart, title, "Along the centerline.", "boxes", "Vessel", "Length (mm)", series)


def _profiles(cohort: Cohort, case: Case) -> dict[str, tuple[Floats, Floats]]:
    """Positions and diameters of all that was segmented and, if that was clipped, of what is left."""
    found = case.findings.figures
    if "modelled_from_position" in found:
        layers = (case.scene.layer(i, cohort.folder.work) for i in sorted(case.scene.layers))
        if profile := next(filter(None, (kept(layer, Profile) for layer in layers)), None):
            stretch = found["modelled_from_position"], found["modelled_to_position"]
            return {
                "all that was segmented": profile.between(),
                "between the cuts": profile.between(*stretch),
            }
    return {"diameter": (found["diameter_positions"], found["diameters"])}


def vessel_sections(cohort: Cohort, unit: str) -> Iterator[Section]:
    figures, charts, pages = figures_of(cohort), [], {}
    titles = f"Along the centerline, from its start ({unit})", f"Diameter ({unit})"
    measured = {
        c.source.name: _profiles(cohort, c) for c in cohort.cases if "diameters" in c.findings.figures
    }
    for name, profiles in measured.items():
        series = [curve(label, *profile, len(measured)) for label, profile in profiles.items()]
        pages[name] = [Chart("profile", "Diameter profile", _DIAMETER, "curves", *titles, series)]
    if len(measured) > 1:
        largest = [per_case(figures, "diameter_max")]
        caption = "Over all that was segmented."
        charts.append(Chart("diameter_max", "Largest diameter", caption, "bars", "Case", titles[1], largest))
        wholes = [replace(chart.series[0], name=name) for name, (chart,) in pages.items()]
        caption = f"{_DIAMETER} A curve for each case, from where its own segmentation begins."
        charts.insert(
            0, Chart("profiles", "Diameter profiles", caption, "curves", *titles, wholes, wide=True)
        )
    if (charts := charts + list(_lengths(figures))) or pages:
        yield Section("Vessel measures", charts=charts, cases=pages)
