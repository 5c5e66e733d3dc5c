"""Geomview OFF: the counts, then a record for each vertex and each face."""

import re
import struct
from dataclasses import replace

import numpy as np

from shapefilters.io.meshes.number_rows import plain_lines, rows_of, without_comments
from shapefilters.io.meshes.ply import read_ply
from shapefilters.io.meshes.polygons import CUT_OFF, MORE_THAN_COUNTED, Polygons, runs

_EXTRAS = {b"N": 3, b"C": 4, b"ST": 2}  # The numbers that each prefix adds to a vertex.


def _binary(prefix: bytes, body: bytes) -> Polygons:
    """Its records are those of a PLY. They should be big-endian, and the smaller counts tell if they are."""
    if len(body) < 12:
        raise ValueError(CUT_OFF)
    readings = {"big": struct.unpack_from(">2I", body), "little": struct.unpack_from("<2I", body)}
    order = min(readings, key=lambda order: sum(readings[order]))
    vertices, faces = readings[order]
    extras = sum(count for letters, count in _EXTRAS.items() if letters in prefix.upper())
    header = ["ply", f"format binary_{order}_endian 1.0", f"element vertex {vertices}"]
    header += [f"property float {name}" for name in ["x", "y", "z", *range(extras)]]
    header += [
        f"element face {faces}",
        "property list int int vertex_indices",
        "property list int float color",
    ]
    return replace(read_ply("\n".join([*header, "end_header\n"]).encode() + body[12:]), values={})


def read_off(data: bytes) -> Polygons:
    if binary := re.match(rb"\s*([stcn]*)off[ \t]+binary[^\n]*\n", data, re.IGNORECASE):
        return _binary(binary[1], data[binary.end() :])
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
