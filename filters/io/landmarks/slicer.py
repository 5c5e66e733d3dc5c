"""3D Slicer's point lists (.fcsv, .mrk.json). Points come out in LPS, in which Slicer saves meshes."""

import csv
import io
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from shapefilters.core.arrays import Points
from shapefilters.core.errors import BadInput
from shapefilters.io.landmarks.record import Landmarks, only, points_of, spelled
from shapefilters.io.text import read_text

_SIGNS = {"LPS": (1, 1, 1), "RAS": (-1, -1, 1), "1": (1, 1, 1), "0": (-1, -1, 1)}
_LPS_SINCE = (4, 11)
_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
_STATUS_COLUMN = 14  # Slicer 5 adds it without naming it in the header.
_UNPLACED, _PLACED = ("0", "3"), "2"  # Undefined and skipped; defined.
_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/"
    "Modules/Loadable/Markups/Resources/Schema/markups-schema-v1.0.3.json#"
)


def in_lps(points: Points, system: str) -> Points:
    """Points in LPS, given the name or number by which Slicer calls their system."""
    if system.upper() not in _SIGNS:
        raise BadInput(f"Its coordinate system is '{system[:20]}'. Save it in LPS or RAS.")
    return points * _SIGNS[system.upper()]


def read_fcsv(path: Path) -> list[Landmarks]:
    """The points. A file that names no coordinate system is in RAS, unless Slicer 4.11 or later wrote it."""
    # Only a line feed ends a row: Slicer leaves carriage returns inside the rows of imported files.
    text = read_text(path)
    lines = text.replace("\r", "").split("\n") if "\n" in text else text.split("\r")
    header = {key.lower(): value for key, value in re.findall(r"#\s*(\w+)\s*=\s*([\w,]+)", "\n".join(lines))}
    columns = header.get("columns", _COLUMNS).lower().split(",")
    if not {"x", "y", "z"} <= set(columns):
        raise BadInput("Its '# columns' line names no x, y and z.")
    rows = [
        row for row in csv.reader(lines) if any(map(str.strip, row)) and not row[0].lstrip().startswith("#")
    ]
    rows = [row for row in rows if len(row) == 1 or any(row[1:])]  # A title in a spreadsheet's first cell.
    needed = max(columns.index(name) for name in ("x", "y", "z", "label") if name in columns)
    for number, row in enumerate(rows, 1):
        if len(row) <= needed:
            raise BadInput(f"Landmark {number} has {len(row)} of {len(columns)} comma-separated columns.")
    points = points_of([[row[columns.index(axis)] for axis in "xyz"] for row in rows])
    points[[len(row) > _STATUS_COLUMN and row[_STATUS_COLUMN] in _UNPLACED for row in rows]] = np.nan
    labels = tuple(row[columns.index("label")].strip() for row in rows) if "label" in columns else ()
    version = re.search(r"#.*version\s*=\s*(\d{1,9})(?:[.,](\d{1,9}))?", text, re.IGNORECASE)
    usual = "LPS" if version and (int(version[1]), int(version[2] or 0)) >= _LPS_SINCE else "RAS"
    return [Landmarks(in_lps(points, header.get("coordinatesystem", usual)), labels, space="LPS")]


def write_fcsv(path: Path, sets: Sequence[Landmarks]) -> None:
    landmarks, text = only(sets).in_space("LPS"), io.StringIO()
    text.write(f"# Markups fiducial file version = 5.0\n# CoordinateSystem = LPS\n# columns = {_COLUMNS}\n")
    for number, (name, point) in enumerate(zip(landmarks.names, landmarks.points, strict=True), 1):
        status = _UNPLACED[1] if np.isnan(point[0]) else _PLACED
        row = [number, *spelled(point, "0"), 0, 0, 0, 1, 1, 1, 0, name, "", "", status, 0]
        csv.writer(text, lineterminator="\n").writerow(row)
    path.write_text(text.getvalue(), "utf-8")


def _point_list(markup: dict[str, Any]) -> Landmarks:
    controls = markup.get("controlPoints", [])
    statuses = [point.get("positionStatus", "defined").strip().lower() for point in controls]
    for status in set(statuses) - {"defined", "undefined", "preview", "missing"}:
        raise BadInput(f"A point's positionStatus is '{status[:20]}', which Slicer never writes.")
    placed = [status == "defined" for status in statuses]
    rows = [list(map(str, p["position"])) if ok else [""] * 3 for p, ok in zip(controls, placed, strict=True)]
    points = in_lps(points_of(rows), markup.get("coordinateSystem", "LPS"))
    return Landmarks(points, tuple(str(point.get("label") or "") for point in controls))


def read_markups(path: Path) -> list[Landmarks]:
    """The points of all the file's markups, in order, as one specimen."""
    text = read_text(path)
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"It is not complete JSON ({error}).") from None
    try:
        lists = [_point_list(markup) for markup in content["markups"]]
    except (KeyError, TypeError, AttributeError):
        raise BadInput("It is no Slicer point list: it needs markups, controlPoints and position.") from None
    points = np.vstack([np.empty((0, 3)), *(part.points for part in lists)])
    return [Landmarks(points, tuple(label for part in lists for label in part.labels), space="LPS")]


def write_markups(path: Path, sets: Sequence[Landmarks]) -> None:
    landmarks = only(sets).in_space("LPS")
    controls = [
        {
            "label": name,
            "position": np.nan_to_num(point).tolist(),
            "positionStatus": "missing" if np.isnan(point[0]) else "defined",
        }
        for name, point in zip(landmarks.names, landmarks.points, strict=True)
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "controlPoints": controls}
    path.write_text(json.dumps({"@schema": _SCHEMA, "markups": [markup]}, indent=2), "utf-8")
