"""Geomview OFF: the counts, then a line for each vertex and each face."""

import re

import numpy as np

from shapefilters.io.meshes.number_rows import plain_lines, rows_of, without_comments
from shapefilters.io.meshes.polygons import CUT_OFF, MORE_THAN_COUNTED, Polygons, runs


def read_off(data: bytes) -> Polygons:
    text = without_comments(plain_lines(data))
    if not (header := re.match(rb"\s*[stcn]*off\s*(\d{1,18})\s+(\d{1,18})(?!\S).*", text)):
        raise ValueError("it does not start with OFF and its counts")
    vertex_count, face_count, rows = int(header[1]), int(header[2]), rows_of(text[header.end() :])
    if len(rows) != vertex_count + face_count:
        raise ValueError(CUT_OFF if len(rows) < vertex_count + face_count else MORE_THAN_COUNTED)
    faces = rows[vertex_count:]
    claimed = rows.numbers[faces.starts]
    if len(short := np.flatnonzero(~((claimed >= 0) & (claimed < faces.sizes)))):
        raise ValueError(f"face {short[0] + 1} lacks some of its corners, so it is damaged or cut off")
    sizes = claimed.astype(np.int64)
    return Polygons(rows[:vertex_count].points(), sizes, rows.numbers[runs(faces.starts + 1, sizes)])
