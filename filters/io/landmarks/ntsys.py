"""NTSYS matrices (.nts, and Landmark Editor's .dta), and Landmark Editor's single specimens (.pts).

A matrix starts with `1 ROWS COLUMNS 0`, or `1 ROWS COLUMNS 1 CODE` if CODE marks missing values, and
perhaps `DIM=3`. After a count, L says that a list of labels follows; B or E, that each row begins or
ends with its label.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from shapefilters.core.errors import BadInput
from shapefilters.io.landmarks.record import (
    MISSING_CODE,
    Landmarks,
    coordinate,
    count_of,
    is_coordinate,
    only,
    points_of,
    same_count,
    spelled,
)
from shapefilters.io.text import read_text

_HEADER = re.compile(
    r"^\s*1\s+(?P<rows>\d+)(?P<row_labels>[LBE]?)\s+(?P<columns>\d+)(?P<column_labels>L?)"
    r"\s+(?:0|1[ \t]+(?P<code>[-+.,\deE]+))(?P<rest>.*)$",
    re.IGNORECASE | re.MULTILINE | re.ASCII,
)


def _dimensions(header: re.Match[str], columns: int, column_labels: list[str]) -> int:
    if stated := re.search(r"DIM\s*=\s*([23])\b", header["rest"], re.IGNORECASE):
        return int(stated[1])
    if len(column_labels) > 2 and "x" in column_labels[2].lower() and "z" not in column_labels[2].lower():
        return 2
    return 2 if columns % 3 else 3


def _with_whole_names(body: str, count: int, words: list[str]) -> list[str]:
    """The words again, if each name has a line, as in Landmark Editor, which leaves their spaces in."""
    lines = [line.strip() for line in body.splitlines() if line.strip()]
    names, following = lines[:count], lines[count : count + 1]
    # Otherwise several names share a line, and so the last of these lines are numbers.
    if (
        any(len(cells := name.split()) > 1 and all(map(is_coordinate, cells)) for name in names)
        or not following
    ):
        return words
    return names + " ".join(lines[count:]).split()


def read_nts(path: Path) -> list[Landmarks]:
    """A specimen for each row or, where the columns are just the axes, one with a landmark in each row."""
    text = "\n".join(
        line for line in read_text(path).splitlines() if not line.lstrip().startswith(('"', "'"))
    )
    if not (header := _HEADER.search(text)):
        raise BadInput("It lacks the NTSYS header of a rectangular matrix, such as '1 15L 129 0 DIM=3'.")
    rows, columns, words = count_of(header["rows"]), count_of(header["columns"]), text[header.end() :].split()
    placing = header["row_labels"].upper()
    if placing == "L":
        words = _with_whole_names(text[header.end() :], rows, words)
    expected = rows * columns + rows * bool(placing) + columns * bool(header["column_labels"])
    if len(words) != expected or not rows * columns:
        raise BadInput(f"Its header promises {expected} labels and numbers, and it holds {len(words)}.")
    names, words = (words[:rows], words[rows:]) if placing == "L" else ([], words)
    column_labels, words = (words[:columns], words[columns:]) if header["column_labels"] else ([], words)
    if placing in ("B", "E"):
        at = slice(0 if placing == "B" else columns, None, columns + 1)
        names = words[at]
        del words[at]
    dimensions = _dimensions(header, columns, column_labels)
    if columns % dimensions:
        raise BadInput(f"Its {columns} columns are not points in {dimensions} dimensions.")
    points = points_of([words[i : i + dimensions] for i in range(0, len(words), dimensions)], dimensions)
    points[(points == coordinate(header["code"] or "")).any(axis=1)] = np.nan
    if columns == dimensions:
        return [Landmarks(points, tuple(names))]
    return [
        Landmarks(part, specimen=names[i] if names else "") for i, part in enumerate(np.split(points, rows))
    ]


def write_nts(path: Path, sets: Sequence[Landmarks]) -> None:
    points, code = same_count(sets), f"{MISSING_CODE:g}"
    missing = f"1 {code}" if np.isnan(points).any() else "0"
    lines = [f"1 {len(sets)}L {points[0].size} {missing} DIM={points.shape[2]}", ""]
    lines += ["_".join(landmarks.specimen.split()) for landmarks in sets]
    for specimen in points:
        lines += ["", *(" ".join(spelled(point, code)) for point in specimen)]
    path.write_text("\n".join(lines) + "\n", "utf-8")


def read_pts(path: Path) -> list[Landmarks]:
    """`Version 1.0`, the count, and then a label and three coordinates on each line."""
    rows = [line.split() for line in read_text(path).splitlines() if line.strip()]
    if len(rows) < 2 or rows[0][0].lower() != "version":
        raise BadInput("It does not begin with 'Version 1.0' and a count, as Landmark Editor's files do.")
    if count_of(rows[1][0]) != len(rows) - 2:
        raise BadInput(f"It declares {rows[1][0]} points, and has {len(rows) - 2}.")
    return [Landmarks(points_of([row[1:] for row in rows[2:]]), tuple(row[0] for row in rows[2:]))]


def write_pts(path: Path, sets: Sequence[Landmarks]) -> None:
    landmarks = only(sets)
    lines = ["Version 1.0", str(len(landmarks.points))]
    for name, point in zip(landmarks.names, landmarks.points, strict=True):
        lines.append(" ".join(["_".join(name.split()), *spelled(point, f"{MISSING_CODE:g}")]))
    path.write_text("\n".join(lines) + "\n", "utf-8")
