"""Morphologika's text files: sections such as `[individuals]`, `[names]` and `[rawpoints]`."""

import re

import numpy as np

from shapefilters.core.errors import BadInput
from shapefilters.io.landmarks.record import Landmarks, count_of, points_of

Sections = dict[str, list[str]]  # The lines of each.

_TITLE = re.compile(r"^[ \t]*\[[ \t]*([a-z ]+?)[ \t]*\]", re.IGNORECASE | re.MULTILINE)
_COMMENT = ("'", "\"'")  # A spreadsheet quotes some lines.


def sections_of(text: str) -> Sections:
    """Empty if the text is in another format."""
    _, *parts = _TITLE.split("\n".join(text.splitlines()))
    sections = {
        title.lower(): [line.strip() for line in body.splitlines() if line.strip()]
        for title, body in zip(parts[::2], parts[1::2], strict=True)
    }
    return sections if sections.keys() & {"individuals", "rawpoints"} else {}


def _count(sections: Sections, title: str) -> int:
    if not (lines := [line for line in sections.get(title, []) if not line.startswith(_COMMENT)]):
        raise BadInput(f"It lacks the count under [{title}], which a Morphologika file has.")
    return count_of(lines[0])


def specimens_in(sections: Sections) -> list[Landmarks]:
    """Each is called as under `[names]`, or else as in the comment above its points."""
    count, size, dimensions = (_count(sections, key) for key in ("individuals", "landmarks", "dimensions"))
    lines = sections.get("rawpoints", [])
    rows = [line.split() for line in lines if not line.startswith(_COMMENT)]
    rows = [row if len(row) > 1 else row[0].split(",") for row in rows]
    if len(rows) != count * size or not rows or dimensions not in (2, 3):
        raise BadInput(
            f"It declares {count} specimens of {size} points in {dimensions} dimensions, "
            f"and has {len(rows)} points under [rawpoints]."
        )
    names = [line.strip('"') for line in sections.get("names", []) if not line.startswith(_COMMENT)]
    if names and len(names) != count:
        raise BadInput(f"It declares {count} specimens, and has {len(names)} under [names].")
    comments = [line.strip("\"'# \t") for line in lines if line.startswith(_COMMENT)]
    names = names or (comments if len(comments) == count else [""] * count)
    points = np.split(points_of([[cell.rstrip(",") for cell in row] for row in rows], dimensions), count)
    return [Landmarks(own, specimen=name) for own, name in zip(points, names, strict=True)]
