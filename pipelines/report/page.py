"""Puts the page together."""

from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jinja2

from shapefilters.core.colors import DIVERGING, SEQUENTIAL
from shapefilters.io.tables import write_table
from shapefilters.pipelines.cohort import Cohort
from shapefilters.pipelines.report.expansion import expansion_sections
from shapefilters.pipelines.report.fits import fit_sections
from shapefilters.pipelines.report.methods import methods_of, number
from shapefilters.pipelines.report.model import model_sections
from shapefilters.pipelines.report.parts import Grid
from shapefilters.pipelines.report.pictures import picture

_HERE = Path(__file__).parent
_MOST_PICTURES = 200


def _attention(cohort: Cohort, rows: Sequence[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """The cases that are not ok, the failed ones first, each with its input files as they were last seen."""
    doubtful = [(case, row) for case, row in zip(cohort.cases, rows, strict=True) if row["status"] != "ok"]
    for place, (case, row) in enumerate(sorted(doubtful, key=lambda pair: pair[1]["status"])):
        shown = [
            i for i in range(len(case.source.files)) if i in case.scene.layers and place < _MOST_PICTURES
        ]
        pictures = [picture(case.scene.layer(i, cohort.folder.work).mesh) for i in shown]
        yield row | {"pictures": list(filter(None, pictures))}


def _plotly() -> str:
    """Plotly's script, found without importing its slow Python package."""
    package = Path(find_spec("plotly").origin).parent  # type: ignore[union-attr, arg-type]
    return (package / "package_data" / "plotly.min.js").read_text("utf-8")


def write_report(
    folder: Path, cohort: Cohort, rows: Sequence[dict[str, Any]], record: dict[str, Any]
) -> None:
    """Write `report.html`, and each chart's numbers in `figures/`."""
    sections = [*model_sections(cohort), *fit_sections(cohort), *expansion_sections(cohort)]
    charts = {chart.id: chart for section in sections for chart in section.charts}
    for chart in charts.values():
        write_table(folder / "figures" / f"{chart.id}.csv", chart.rows())
    data = {
        "charts": {name: chart.data() for name, chart in charts.items()},
        "views": {section.view.id: vars(section.view) for section in sections if section.view},
        "scales": {"sequential": SEQUENTIAL, "diverging": DIVERGING},
    }
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["number"] = number
    measured = [case.findings.figures for case in cohort.cases if not case.findings.failure]
    paragraph, papers = methods_of(cohort.stages, measured)
    page = templates.get_template("page.html").render(
        title=Path(record["pipeline"]).name,
        record=record,
        counts=Counter(row["status"] for row in rows),
        attention=list(_attention(cohort, rows)),
        sections=sections,
        cases=Grid("", "The same table is in cases.csv.", rows),
        paragraph=paragraph,
        papers=papers,
        data=data,
        plotly=_plotly() if charts or data["views"] else "",
    )
    (folder / "report.html").write_text(page, "utf-8", errors="replace")
