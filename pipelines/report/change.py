"""The report's section on follow-up."""

from collections.abc import Iterator

from shapefilters.pipelines.cohort import Cohort
from shapefilters.pipelines.report.parts import Chart, Grid, Section, Series

_LEADING = 11


def change_sections(cohort: Cohort, unit: str) -> Iterator[Section]:
    if not (rows := cohort.results.get("change_rows")):
        return
    measured = [row for row in rows if "growth_max_per_year" in row]
    names = [row["last"] for row in measured]
    series = Series("growth", names, [row["growth_max_per_year"] for row in measured], names)
    caption = "The fastest outward change of each subject's surface. A bar opens the last visit."
    chart = Chart(
        "growth", "Largest growth", caption, "bars", "Last visit", f"Growth ({unit} per year)", [series]
    )
    caption = "As in change.csv. Growth is detected if it exceeds what noise may reach. Maps are in change/."
    grid = Grid("Change of each subject", caption, rows, _LEADING)
    text = f"{len(rows)} subjects have several visits, which were registered to each other. "
    text += f"In {sum(row['growth_detected'] for row in measured)}, the largest growth exceeds the noise."
    yield Section("Change between visits", text, charts=[chart], grids=[grid])
