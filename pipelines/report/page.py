"""Puts the page together."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jinja2

from shapefilters.core.colors import DIVERGING, SEQUENTIAL
from shapefilters.io.tables import key_of, write_table
from shapefilters.pipelines.cohort import Cohort
from shapefilters.pipelines.columns import used_columns
from shapefilters.pipelines.report.cases import case_views
from shapefilters.pipelines.report.change import change_sections
from shapefilters.pipelines.report.expansion import expansion_sections
from shapefilters.pipelines.report.fits import fit_sections
from shapefilters.pipelines.report.methods import census, methods_of
from shapefilters.pipelines.report.model import model_sections
from shapefilters.pipelines.report.parts import Chart, Grid, Section
from shapefilters.pipelines.report.vessels import vessel_sections
from shapefilters.pipelines.wording import (
    FILE_UNITS,
    WORKFLOWS,
    heading_of,
    headlines,
    label_of,
    length_unit,
    number,
)
from shapefilters.registry import filters

_HERE = Path(__file__).parent


def _plotly() -> str:
    """Plotly's script, found without importing its slow Python package."""
    package = Path(find_spec("plotly").origin).parent  # type: ignore[union-attr, arg-type]
    return (package / "package_data" / "plotly.min.js").read_text("utf-8")


def _length_unit(cohort: Cohort) -> str:
    """That of the figures: mm only if every case that has a result was brought to mm."""
    work, cases = cohort.folder.work, [case for case in cohort.cases if not case.findings.failure]
    units = (length_unit((c.scene.layer(i, work) for i in c.scene.layers), c.findings.figures) for c in cases)
    return "mm" if all(unit == "mm" for unit in units) else FILE_UNITS


def _table_of_cases(
    cohort: Cohort, rows: Sequence[dict[str, Any]], used: Sequence[str]
) -> tuple[Grid, list[str]]:
    """The rows of `cases.csv` without the unused columns, the main ones first; and the user's own titles."""
    figures = {key for case in cohort.cases for key in case.findings.figures} | {
        "name",
        "status",
        "reason",
        "included",
    }
    keys = Grid("", "", rows).columns
    ours = [key for key in keys if key in figures or re.sub(r"_[123]$", "", key) in figures]
    columns = {key for case in cohort.cases for key in case.source.metadata}
    ours = [key for key in ours if key in figures or key_of(key) not in columns]
    own = [
        key for key in keys if key not in ours and {key_of(key), key_of(key.removeprefix("table_"))} & {*used}
    ]
    leading = ["name", "status", "included", *own, *headlines(ours)]
    order = list(dict.fromkeys([*leading, *ours]))
    caption = (
        "Choose a name to open its case, or a heading to sort by it. cases.csv has your other columns too."
    )
    return Grid("", caption, [{key: row.get(key) for key in order} for row in rows], len(leading)), own


def _data(cohort: Cohort, sections: Sequence[Section], used: Sequence[str], stem: str) -> dict[str, Any]:
    """What the page's scripts need, apart from the 3D views."""
    cases = [
        {
            "name": case.source.name,
            "status": case.findings.status,
            "include": case.source.include,
            "included": case.included,
            "cells": [case.source.metadata.get(key, "") for key in used],
        }
        for case in cohort.cases
    ]
    return {
        "stem": stem,
        "key": hashlib.sha256(repr([(case.key, case.hashes) for case in cohort.cases]).encode()).hexdigest(),
        "cases": cases,
        "columns": used,
        "inlet": any("inlet" in step["values"] for stage in cohort.stages for step in stage["steps"]),
        "sheets": any(len(case.source.files) > 1 for case in cohort.cases),
        "charts": {chart.id: chart.data() for section in sections for chart in section.charts},
        "scales": {"sequential": SEQUENTIAL, "diverging": DIVERGING},
    }


def write_report(
    folder: Path, cohort: Cohort, rows: Sequence[dict[str, Any]], record: dict[str, Any]
) -> None:
    """Write `report.html`, and each chart's numbers in `figures/`."""
    unit, used = _length_unit(cohort), used_columns(cohort)
    sections = [
        *expansion_sections(cohort),
        *change_sections(cohort, unit),
        *model_sections(cohort, unit),
        *vessel_sections(cohort, unit),
        *fit_sections(cohort, unit),
    ]
    for chart in (chart for section in sections for chart in section.charts):
        write_table(folder / "figures" / f"{chart.id}.csv", chart.rows())
    table, own = _table_of_cases(cohort, rows, used)

    def heading(key: str, numeric: bool = True) -> str:
        return key if key in own or key in used else heading_of(key, unit) if numeric else label_of(key)

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters |= {"number": number, "heading": heading}
    templates.tests["chart"] = lambda part: isinstance(part, Chart)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    measured = [case.findings.figures for case in cohort.cases if not case.findings.failure]
    paragraph, papers = methods_of(cohort.stages if measured else (), measured)
    views = [view for section in sections for view in (section.view, *section.maps) if view]
    title = Path(record["pipeline"]).name
    page = templates.get_template("page.html").render(
        title=filters()[title].title if title in filters() else WORKFLOWS.get(title, title),
        census=census(cohort.cases),
        record=record,
        rows=rows,
        counts=Counter(row["status"] for row in rows),
        sections=sections,
        table=table,
        paragraph=paragraph,
        papers=papers,
        data=_data(cohort, sections, used, Path(title).stem),
        views=[vars(view) for view in (*views, *case_views(cohort, unit))],
        plotly=_plotly() if any(section.charts or section.cases for section in sections) else "",
    )
    (folder / "report.html").write_text(page, "utf-8", errors="replace")
