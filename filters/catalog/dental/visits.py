"""Three or more visits of a patient. Each later one is a case of its own, measured against the first."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from shapefilters.catalog.dental.tooth_figures import MEASURES
from shapefilters.catalog.statistics.columns import Rows, years_of
from shapefilters.catalog.statistics.subjects import subjects_of
from shapefilters.core.arrays import Floats, Indices
from shapefilters.core.errors import BadInput
from shapefilters.findings import Findings
from shapefilters.io.metadata import NAME_TITLES
from shapefilters.io.tables import Table, key_of
from shapefilters.registry import Result

# The columns that a table of visits must have, each with the titles that it may go by.
COLUMNS = (
    ("patient", "subject", *(title for title in NAME_TITLES if not title.startswith("file"))),
    ("file", "filename", "path", "scan", "mesh"),
)
PATIENT, VISIT, YEARS = "patient", "visit_number", "years_since_first"


def _order(table: Table) -> tuple[Floats, bool]:
    """What orders a patient's rows, and whether that is years: a time, a visit's number, or the row."""
    rows = list(table.rows.values())
    if years := years_of(rows):
        return years.values, True
    for key in "visit", "timepoint", "time":
        numbers = [re.fullmatch(r"\D*(\d+)", row.get(key, "")) for row in rows]
        if all(numbers):
            return np.array([float(number[1]) for number in numbers if number]), False
    return np.arange(len(rows), dtype=float), False


def as_pairs(table: Table, roles: Sequence[str]) -> Table:
    """From a row for each scan to one for each later visit, with its `name` and the files of two `roles`.

    A later visit has its own cells, and the first visit's where it has none.
    """
    table = replace(table, rows={n: row for n, row in table.rows.items() if row[PATIENT] or row["file"]})
    order, timed = _order(table)
    patients: dict[str, list[tuple[float, int]]] = {}
    for (number, row), time in zip(table.rows.items(), order, strict=True):
        if not row[PATIENT] or np.isnan(time):
            raise BadInput(
                f"{table.name}, row {number}: the scan has no {'time' if row[PATIENT] else 'patient'}."
            )
        patients.setdefault(key_of(row[PATIENT]), []).append((time, number))
    pairs = {}
    for visits in map(sorted, patients.values()):
        (start, number), first = visits[0], table.rows[visits[0][1]]
        if len({time for time, _ in visits}) < len(visits):
            raise BadInput(
                f"{table.name}, row {number}: two scans of this patient have one time. Tell them apart."
            )
        common = {key: cell for key, cell in first.items() if key != "file"} | {roles[0]: first["file"]}
        if len(visits) == 1:
            pairs[number] = common | {"name": first[PATIENT], roles[1]: ""}
        for visit, (time, number) in enumerate(visits[1:], 2):
            own = {
                key: cell for key, cell in table.rows[number].items() if cell and key not in ("file", PATIENT)
            }
            pairs[number] = common | own | {"name": f"{first[PATIENT]}_visit_{visit}", VISIT: str(visit)}
            pairs[number] |= {roles[1]: table.rows[number]["file"]} | (
                {YEARS: f"{time - start:.3f}"} if timed else {}
            )
    return Table(table.path, {VISIT: VISIT, YEARS: YEARS} | table.titles, pairs)


def visit_numbers(rows: Rows, subject: str, time: str) -> tuple[Indices, list[str]]:
    """Which visit each pair ends at, from 2, and the columns that told so. A patient has each visit once."""
    if any(VISIT in row for row in rows):
        return np.array([int(n) if (n := row.get(VISIT, "")).isdecimal() else 2 for row in rows]), [
            PATIENT,
            VISIT,
            YEARS,
        ]
    subjects = subjects_of(rows, subject)
    if subjects is None:
        return np.full(len(rows), 2), []
    years, visits = years_of(rows, time), np.empty(len(rows), np.int64)
    order = np.argsort(years.values, kind="stable") if years else np.arange(len(rows))
    for place, row in enumerate(order):
        visits[row] = 2 + (subjects.values[order[:place]] == subjects.values[row]).sum()
    return visits, [subjects.name, *([years.name] if years else [])]


def visit_rows(rows: Sequence[Mapping[str, str]], findings: Sequence[Findings]) -> list[Result]:
    """The rows of `visits.csv`: each measure at each visit, and its change since the first."""
    table: dict[tuple[str, int], Result] = {}
    for row, found in zip(rows, findings, strict=True):
        if not (row.get(VISIT, "").isdecimal() and PATIENT in row and "expansion_percent" in found.figures):
            continue
        figures, years = found.figures, row.get(YEARS)
        first = table.setdefault(
            (row[PATIENT], 1), {YEARS: years and 0.0, "status": "", "expansion_percent": 0.0}
        )
        later = {
            YEARS: years and float(years),
            "status": found.status,
            "expansion_percent": figures["expansion_percent"],
        }
        for name in MEASURES:
            later |= {name: figures[f"{name}_after"], f"{name}_change": figures[f"{name}_change"]}
            if found.status == "ok" and name not in first and np.isfinite(figures[f"{name}_before"]):
                first |= {name: figures[f"{name}_before"], f"{name}_change": 0.0}
        table[row[PATIENT], int(row[VISIT])] = later
    columns = [
        YEARS,
        "status",
        "expansion_percent",
        *(name + end for name in MEASURES for end in ("", "_change")),
    ]
    return [
        {PATIENT: patient, VISIT: visit} | {key: cells.get(key, np.nan) for key in columns}
        for (patient, visit), cells in sorted(table.items())
    ]
