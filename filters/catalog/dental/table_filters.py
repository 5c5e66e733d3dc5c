"""The tables of a study of arches: summaries, comparisons of groups, teeth and visits."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np

from shapefilters.catalog.dental.results import ERROR_BINS
from shapefilters.catalog.dental.tooth_figures import MEASURES, TEETH, WIDTHS
from shapefilters.catalog.dental.visits import VISIT, visit_numbers, visit_rows
from shapefilters.catalog.statistics.anova import with_holm
from shapefilters.catalog.statistics.columns import Rows, column_in, read_column
from shapefilters.catalog.statistics.lookup import listed
from shapefilters.catalog.statistics.variables import Variable, grouping
from shapefilters.core.arrays import Floats, Mask
from shapefilters.core.errors import BadInput, about
from shapefilters.core.statistics.contrasts import differences, mean_of
from shapefilters.document import Document
from shapefilters.findings import Findings
from shapefilters.io.tables import as_numbers, key_of, write_table
from shapefilters.registry import Result, register

CHANGES = ("expansion_percent", *(f"{name}_change" for name in MEASURES))
_ERRORS = tuple(f"{fit}_error{part}" for fit in ("affine", "rigid") for part in ("", "_variance"))
_GROUP_TITLES = ("group", "treatment", "appliance")


def _groups(rows: Rows, column: str) -> Variable | None:
    titles = {title for row in rows for title in row}
    if column == "auto":
        column = next((title for title in _GROUP_TITLES if title in titles), "")
    elif key_of(column) not in titles:
        raise BadInput(f"The table has no column '{column}'. It has: {', '.join(sorted(titles)) or 'none'}.")
    return grouping(*column_in(rows, column)) if column else None


def _members(groups: Variable | None, among: Mask) -> dict[str, Mask]:
    """The pairs of each group, and then all of them."""
    members = {}
    if groups:
        members = {level: groups.values == i for i, level in enumerate(groups.levels)} | {
            "(no group)": ~groups.known
        }
    return {name: own & among for name, own in members.items() if (own & among).any()} | {"(all)": among}


def _summary(values: Floats, *, change: bool) -> Result:
    values = values[np.isfinite(values)]
    if not len(values):
        return {"n": 0}
    mean, spread = mean_of(values), values.std(ddof=1) if len(values) > 1 else np.nan
    least, median, most = np.quantile(values, [0, 0.5, 1])
    row = {"n": len(values), "mean": mean.value, "sd": spread, "median": median, "min": least, "max": most}
    return row | {"low": mean.low, "high": mean.high, "p": mean.p if change else np.nan}


def _numeric_columns(rows: Rows) -> dict[str, Floats]:
    """Each of the user's columns that holds numbers."""
    columns = {}
    for title in dict.fromkeys(title for row in rows for title in row if title != VISIT):
        with suppress(BadInput):  # Numbers that can be read in two ways are carried along, and not averaged.
            if (numbers := as_numbers([row.get(title, "") for row in rows])) is not None:
                columns[title] = numbers
    return columns


def _figures(findings: list[Findings]) -> dict[str, Floats]:
    figures = {
        key: np.array([found.figures.get(key, np.nan) for found in findings], float)
        for key in CHANGES + _ERRORS
    }
    sigmas = np.array([found.figures.get("singular_values", [np.nan] * 3) for found in findings])
    return figures | {f"singular_values_{i}": column for i, column in enumerate(sigmas.T, 1)}


def _covariates(rows: Rows, adjust: str) -> list[Variable]:
    covariates = []
    for name in listed(adjust):
        key, cells = column_in(rows, name)
        with about(f"Adjusting for '{key}'"):
            covariates.append(read_column(key, cells, "numbers" if as_numbers(cells) is not None else None))
    return covariates


def _comparisons(
    figures: Mapping[str, Floats], groups: Variable, covariates: list[Variable], among: Mask
) -> Iterator[Result]:
    for figure in CHANGES:
        own = np.logical_and.reduce(
            [among, np.isfinite(figures[figure]), *(v.known for v in (groups, *covariates))]
        )
        if len(set(groups.values[own])) < 2:
            continue
        design = np.hstack([np.empty((own.sum(), 0)), *(variable.columns(own) for variable in covariates)])
        places = groups.values[own].astype(np.int64)
        for (a, b), found in differences(figures[figure][own], places, design).items():
            yield {
                "figure": figure,
                "group": groups.levels[b],
                "reference": groups.levels[a],
                "n": int((places == b).sum()),
                "reference_n": int((places == a).sum()),
                "difference": found.value,
                "low": found.low,
                "high": found.high,
                "p": found.p,
                "p_holm": np.nan,
                "adjusted_for": ", ".join(variable.name for variable in covariates),
            }


def _long_tables(measured: Mapping[str, Findings]) -> dict[str, list[Result]]:
    """The tables with several rows for each pair, whatever its status."""
    tables: dict[str, list[Result]] = {"teeth": [], "widths": [], "error_histograms": []}
    first, *others = ([f"{width}_{end}" for end in ("before", "after", "change")] for width in WIDTHS)
    keys = [*first, "measured_on", *(key for own in others for key in own)]
    for name, found in measured.items():
        figures = found.figures
        tables["teeth"] += [{"name": name, **row, "status": found.status} for row in figures.get("teeth", ())]
        tables["widths"] += [
            {"name": name, "status": found.status, "teeth": tooth}
            | {key: figures.get(f"{tooth}_{key}") for key in keys}
            for tooth in TEETH.values()
        ]
        tables["error_histograms"] += [
            {"name": name, "from_mm": low, "to_mm": high}
            | {f"{fit}_share": figures[f"{fit}_error_histogram"][i] for fit in ("affine", "rigid")}
            for i, (low, high) in enumerate(pairwise(ERROR_BINS))
        ]
    return tables


def _check_columns(values: Mapping[str, Any], table: Mapping[str, Mapping[str, str]]) -> None:
    rows = list(table.values())
    if _covariates(rows, values["adjust"]) and not _groups(rows, values["groupby"]):
        raise BadInput(
            "'adjust' is for comparing groups, and the table has none. Name their column as 'groupby'."
        )
    _groups(rows, values["groupby"])
    visit_numbers(rows, values["subject"], values["time"])


@register(
    "Palatal Expansion Tables",
    cohort=True,
    methods=(
        "{% if comparisons %}Groups were compared by {% if adjust %}analysis of covariance, adjusted for "
        "{{ adjust }}{% else %}Welch's t-test{% endif %}, with Holm's adjustment across figures.{% endif %}"
    ),
    paper="palate",
    precheck=_check_columns,
)
def get_palatal_expansion_tables(
    doc: Document,
    *,
    groupby: str = "auto",
    reference: str = "control",
    adjust: str = "",
    subject: str = "auto",
    time: str = "auto",
) -> Result:
    """Write a run's summaries, comparisons of groups, teeth, widths and error histograms as CSV files.

    `summary.csv` has the mean with its 95% interval, the SD, median and range of each figure and of the
    table's numeric columns, over the `ok` patients. `comparisons.csv` has the difference between each two
    groups in each change. Where patients have several later visits, both have rows for each visit.
    `teeth.csv`, `widths.csv`, `visits.csv` and `error_histograms.csv` cover every patient who was measured.

    Args:
        groupby: The table's column that names the groups. Auto takes `group`, `treatment` or `appliance`.
        reference: The group that the others are compared with, if there is one of this name.
        adjust: Columns that the comparisons are adjusted for, with commas, such as `months, age`.
        subject: In a table of pairs, the column that tells which are of one patient, or `none`. Auto takes
            one that repeats and has a title such as patient or subject.
        time: The column that puts one patient's pairs in order. Auto takes dates, months or ages.

    Returns:
        `summary`, `comparisons` and `visits`: the rows of those files, but for the summaries of the table's
        own columns. `columns` lists those that were used.
    """
    if not doc.earlier:
        raise BadInput("This sums up a run: put it after Palatal Expansion in a pipeline.")
    names, findings = list(doc.earlier), list(doc.earlier.values())
    measured = {name: found for name, found in doc.earlier.items() if "expansion_percent" in found.figures}
    included = np.isin(
        names, list({layer.case for layer in doc.cohort(at_least=0).values()} & measured.keys())
    )
    rows, figures = [doc.metadata.get(name, {}) for name in names], _figures(findings)
    groups, covariates = _groups(rows, groupby), _covariates(rows, adjust)
    visits, columns = visit_numbers(rows, subject, time)

    summary: list[Result] = []
    comparisons: list[Result] = []
    for visit in np.unique(visits).tolist():
        which = {VISIT: visit} if np.ptp(visits) else {}
        summary += [
            {
                "group": group,
                "figure": key,
                **which,
                **_summary(values[own & included], change=key in CHANGES),
            }
            for group, own in _members(groups, visits == visit).items()
            for key, values in (_numeric_columns(rows) | figures).items()
            if key == CHANGES[0] or np.isfinite(values).any()
        ]
        if groups:
            among = included & (visits == visit)
            found = [
                which | row for row in _comparisons(figures, groups.with_first(reference), covariates, among)
            ]
            with_holm([row for row in found if np.isfinite(row["p"])])
            comparisons += found
    made = {"summary": summary, "comparisons": comparisons, "visits": visit_rows(rows, findings)}
    for stem, table in (made | _long_tables(measured)).items():
        if table or stem not in ("comparisons", "visits"):
            write_table(doc.folder / f"{stem}.csv", table)
    columns += [variable.name for variable in (groups, *covariates) if variable]
    return made | {"summary": [row for row in summary if row["figure"] in figures], "columns": columns}
