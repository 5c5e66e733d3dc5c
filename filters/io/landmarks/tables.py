"""Plain tables: a landmark in each row (`x`, `y`, `z`), or a specimen in each row (`x1`, `y1`, `z1`, …)."""

import re
from collections.abc import Sequence
from itertools import dropwhile
from pathlib import Path

from shapefilters.core.errors import BadInput
from shapefilters.io.landmarks.record import Landmarks, is_coordinate, points_of, spelled
from shapefilters.io.landmarks.slicer import in_lps
from shapefilters.io.tables import key_of, read_sheets, write_table

Rows = list[list[str]]

_SPECIMEN = ("specimen", "case", "subject", "patient", "individual", "sample", "file", "filename")
_LABEL = ("label", "landmark", "lm", "point")
_EITHER = ("name", "id")  # Of the specimen if its values repeat, and else of the landmark.
_AXES = {"xyz": "", "lps": "LPS", "ras": "RAS", "xy": ""}  # Slicer's tables name the anatomical axes.
_UNIT = re.compile(r"[\s_]*([(\[].*[)\]]|(?<=[\s_])[mcμu]?m)$")
_UNIT_ALONE = re.compile(r"[(\[]?([mcµμu]?m|px|-)?[)\]]?", re.IGNORECASE)
_SUMMARIES = ("total", "sum", "mean", "average")
_AXIS_AND_NAME = (
    re.compile(r"([xyz])[\s_.-]*(\d+)|([xyz])[\s_.-]+(.+)"),
    re.compile(r"(\w*\d|.+(?=[\s_.-]))[\s_.-]*([xyz])"),
)


def _ends_in_coordinates(row: list[str]) -> bool:
    return len(row) > 1 and all(map(is_coordinate, row[-2:]))


def _rows(sheet: Rows) -> Rows:
    """The rows that hold anything, split at whichever mark leaves more of them with coordinates."""
    rows = [row for row in sheet if any(row)]
    spaced = [",".join(row).split() for row in rows]  # Here a comma is a decimal mark.
    return max(rows, spaced, key=lambda table: sum(map(_ends_in_coordinates, table)))


def _is_remark(row: list[str]) -> bool:
    """Whether a row is a comment, or a spreadsheet's summary of the others."""
    comment = row[0].startswith("# ") or (row[0].startswith("#") and not _ends_in_coordinates(row))
    return comment or key_of(row[0]) in _SUMMARIES


def _starts_with_units(rows: Rows) -> bool:
    """Dashes alone may be a missing landmark, unless they lack the name that the next row has."""
    if not rows or not all(map(_UNIT_ALONE.fullmatch, rows[0])):
        return False
    nameless = len(rows) > 1 and not rows[0][0] and not is_coordinate(rows[1][0])
    return nameless or any(cell not in ("", "-") for cell in rows[0])


def _body(rows: Rows, header: list[str], last: int) -> Rows:
    """The data under a header. Each row must reach the column of the `last` coordinate."""
    rows = [row for row in rows if row != header and not _is_remark(row)]
    if _starts_with_units(rows):
        rows = rows[1:]
    for number, row in enumerate(rows, 1):
        if any(row[len(header) :]) or len(row) <= last:
            raise BadInput(f"Row {number} under the titles has {len(row)} of {len(header)} cells.")
    return [row + [""] * (len(header) - len(row)) for row in rows]


def _long(titles: list[str], axes: str, rows: Rows) -> list[Landmarks]:
    def column(names: Sequence[str]) -> list[str]:
        return next(([row[titles.index(name)] for row in rows] for name in names if name in titles), [])

    specimens, labels, either = column(_SPECIMEN), column(_LABEL), column(_EITHER)
    if not specimens and len(set(either)) < len(either) / (1 if labels else 2):
        specimens, either = either, []
    labels = labels or either
    unplaced = [cell == "0" for cell in column(["defined"])] or [False] * len(rows)
    cells = [
        ["" if off else row[titles.index(axis)] for axis in axes]
        for row, off in zip(rows, unplaced, strict=True)
    ]
    points = points_of(cells, len(axes))
    points = in_lps(points, _AXES[axes]) if _AXES[axes] else points
    members: dict[str, list[int]] = {}
    name, spelling = "", dict[str, str]()
    for number, cell in enumerate(specimens or [""] * len(rows)):
        # A spreadsheet often names a specimen in its first row alone.
        name = spelling.setdefault(key_of(cell), cell) or name
        members.setdefault(name, []).append(number)
    return [
        Landmarks(points[own], tuple(labels[i] for i in own if labels), name, "LPS" if _AXES[axes] else "")
        for name, own in members.items()
    ]


def _wide_columns(titles: list[str]) -> dict[str, dict[str, int]]:
    """For each landmark, the column of each axis."""
    columns: dict[str, dict[str, int]] = {}
    for place, title in enumerate(titles):
        if found := _AXIS_AND_NAME[0].fullmatch(title):
            axis, name = filter(None, found.groups())
        elif found := _AXIS_AND_NAME[1].fullmatch(title):
            name, axis = found.groups()
        else:
            continue
        if columns.setdefault(name, {}).setdefault(axis, place) != place:
            raise BadInput(f"Two columns have the title '{title}'.")
    if all(name.isdecimal() for name in columns):
        columns = dict(sorted(columns.items(), key=lambda item: (len(item[0]), item[0])))
    return columns if any(len(axes) > 1 for axes in columns.values()) else {}


def _wide(titles: list[str], columns: dict[str, dict[str, int]], rows: Rows) -> list[Landmarks]:
    axes = "xyz" if any("z" in own for own in columns.values()) else "xy"
    for name, own in columns.items():
        if len(own) < len(axes):
            raise BadInput(f"Landmark '{name}' lacks a column for one of its coordinates.")
    first = min(place for own in columns.values() for place in own.values())
    naming = next(
        (titles.index(title) for title in _SPECIMEN + _EITHER if title in titles), 0 if first else None
    )
    return [
        Landmarks(
            points_of([[row[own[axis]] for axis in axes] for own in columns.values()], len(axes)),
            tuple(columns),
            "" if naming is None else row[naming],
        )
        for row in rows
    ]


def _untitled(rows: Rows) -> list[Landmarks]:
    """Rows of coordinates, each perhaps after a label. Text above them is a title."""
    rows = list(dropwhile(lambda row: not any(row[1:]) or not all(map(is_coordinate, row[1:])), rows))
    rows = [row for row in rows if not _is_remark(row)]
    width = max((place + 1 for row in rows for place, cell in enumerate(row) if cell), default=0)
    rows = [row[:width] for row in rows]
    counts = [row[0] for row in rows] in ([str(i + start) for i in range(len(rows))] for start in (0, 1))
    labelled = (width == 4 and counts) or not any(is_coordinate(row[0]) for row in rows)
    if width - labelled not in (2, 3):
        raise BadInput(
            "Its columns are not clear. Give them the titles x, y and z, or x1, y1, z1, x2 and so on."
        )
    points = points_of([row[labelled:] for row in rows], width - labelled)
    return [Landmarks(points, tuple(row[0] for row in rows if labelled))]


def _titled(rows: Rows) -> list[Landmarks] | None:
    for number, header in enumerate(rows):
        titles = [_UNIT.sub("", key_of(title).lstrip("# ")) for title in header]
        if axes := next((axes for axes in _AXES if set(axes) <= set(titles)), ""):
            if any(titles.count(axis) > 1 for axis in axes):
                raise BadInput("Several columns have one axis as their title. Number them: x1, y1, z1, x2.")
            return _long(titles, axes, _body(rows[number + 1 :], header, max(map(titles.index, axes))))
        if columns := _wide_columns(titles):
            last = max(max(own.values()) for own in columns.values())
            return _wide(titles, columns, _body(rows[number + 1 :], header, last))
    return None


def read_points(path: Path) -> list[Landmarks]:
    """The table under the first row of titles that names coordinates, or else bare coordinates."""
    first: Rows = []
    for rows in map(_rows, read_sheets(path)):
        if (sets := _titled(rows)) is not None:
            return sets
        first = first or rows
    return _untitled(first)


def write_points(path: Path, sets: Sequence[Landmarks]) -> None:
    rows = []
    for landmarks in sets:
        for k, (name, point) in enumerate(zip(landmarks.names, landmarks.points, strict=True)):
            cells = dict(zip("xyz", spelled(point, "NA"), strict=False))
            if landmarks.carried:
                cells["source"] = "carried" if landmarks.carried[k] else "" if cells["x"] == "NA" else "given"
            rows.append({"specimen": landmarks.specimen, "label": name, **cells})
    write_table(path, rows)
