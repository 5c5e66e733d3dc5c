"""STL: three loose corners for each face, as text or binary."""

import re

import numpy as np

from shapefilters.core.arrays import Points
from shapefilters.io import limits
from shapefilters.io.meshes.number_rows import plain_lines, rows_of
from shapefilters.io.meshes.polygons import CUT_OFF, MORE_THAN_COUNTED, Polygons

_HEADER = 84  # Bytes, of which the last four count the faces.
_FACE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
# Bytes in which a text file has begun its first facet. Binary ones may start with "solid" too.
_OPENING = 1000


def _binary(data: bytes, count: int) -> Points:
    if not count:  # Some programs write their faces one by one, and never go back to count them.
        count = -((_HEADER - len(data)) // _FACE.itemsize) if data[_HEADER:].strip(b"\0") else 0
    end = _HEADER + count * _FACE.itemsize
    if len(data) < end:
        raise ValueError(CUT_OFF)
    if len(data) - end >= _FACE.itemsize and data[end:].strip(b"\0"):
        raise ValueError(MORE_THAN_COUNTED)
    limits.require_at_most(count, limits.FACES, "faces")
    return np.frombuffer(data, _FACE, count, _HEADER)["corners"].astype(float).reshape(-1, 3)


def _text(data: bytes) -> Points:
    text = plain_lines(data)
    if not re.search(rb"end\s?solid", text.rstrip(b" \t\n\0\x1a").rpartition(b"\n")[2]):
        raise ValueError(CUT_OFF)
    loops = re.findall(rb"outer\s+loop([^l]*)end ?loop", text)
    rows = rows_of(b"".join(loops).replace(b"vertex", b"\n"))
    if not len(rows) == 3 * len(loops) == 3 * text.count(b"endfacet") or (rows.sizes != 3).any():
        raise ValueError("a facet lacks its loop of three vertices with three coordinates each")
    return rows.numbers.reshape(-1, 3)


def read_stl(data: bytes) -> Polygons:
    count, opening = int.from_bytes(data[_HEADER - 4 : _HEADER], "little"), data[:_OPENING].lower()
    is_text = b"\0" not in opening or re.search(rb"outer\s+loop", opening)
    points = (
        _text(data) if is_text and len(data) != _HEADER + count * _FACE.itemsize else _binary(data, count)
    )
    return Polygons(points, np.full(len(points) // 3, 3), np.arange(len(points)))
