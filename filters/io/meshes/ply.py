"""Stanford PLY. A text body is read as a binary one in which every number is a double."""

import codecs
import re
import struct
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from shapefilters.core.arrays import Floats, Indices
from shapefilters.core.mesh import Mesh
from shapefilters.io.meshes.number_rows import rows_of
from shapefilters.io.meshes.polygons import (
    CUT_OFF,
    MORE_THAN_COUNTED,
    Polygons,
    at_vertices,
    runs,
    with_strips,
)

_CODES = {
    **dict(
        zip(["char", "uchar", "short", "ushort", "int", "uint", "float", "double"], "bBhHiIfd", strict=True)
    ),
    **{np.dtype(code).name: code for code in "bBhHiIqQfd"},
}
# Properties that say where a vertex is, or how it is drawn.
_NO_MEASURES = {
    *[
        "x",
        "y",
        "z",
        "nx",
        "ny",
        "nz",
        "normal_x",
        "normal_y",
        "normal_z",
        "texture_u",
        "texture_v",
        "texture_w",
        "texture_s",
        "texture_t",
    ],
    *["flags", "texnumber", "material_index", "vertex_indices", "vertex_index"],
    *(light + hue for light in ("", "diffuse_", "ambient_") for hue in ("red", "green", "blue", "alpha")),
}


@dataclass(frozen=True)
class _Property:
    """The `struct` formats of a property's values and, if it is a list, of their count."""

    value: struct.Struct
    count: struct.Struct | None = None


def _elements(header: str, is_text: bool) -> list[tuple[str, int, dict[str, _Property]]]:
    """Each element's name, its number of records, and their properties."""
    order = ">" if re.search(r"format\s+binary_big", header) else "<"
    elements: list[tuple[str, int, dict[str, _Property]]] = []
    for line in header.split("\n"):
        match line.split():
            case ["element", name, count] if re.fullmatch(r"[0-9]{1,18}", count):
                elements.append((name, int(count), {}))
            case ["property", *kinds, name] if elements and _are_types(kinds) and name not in elements[-1][2]:
                codes = ["=d" if is_text else order + _CODES[kind] for kind in kinds[::-1] if kind != "list"]
                elements[-1][2][name] = _Property(*map(struct.Struct, codes))
            case ["element" | "property", *_]:
                raise ValueError(f"the header line {line[:60]!r} is not valid")
    return elements


def _are_types(kinds: list[str]) -> bool:
    is_list = len(kinds) == 3 and kinds[0] == "list"
    return (is_list or len(kinds) == 1) and all(kind in _CODES for kind in kinds[is_list:])


def _values(body: memoryview, kind: struct.Struct, places: Indices) -> NDArray:
    """The values that start at any bytes."""
    return np.ndarray((max(len(body) - kind.size + 1, 0),), kind.format, body, strides=(1,))[places]


def _walk(body: memoryview, at: int, count: int, properties: list[_Property]) -> Indices:
    """Where each property of each record starts, and last where they end."""
    places = [at]
    for _ in range(count):
        for own in properties:
            if own.count is None:
                at += own.value.size
            elif at + own.count.size > len(body):
                raise ValueError(CUT_OFF)
            elif 0 <= (size := own.count.unpack_from(body, at)[0]) <= len(body):
                at += own.count.size + int(size) * own.value.size
            else:
                raise ValueError(f"a list has the length {size}, so it is damaged")
            places.append(at)
    if at > len(body):
        raise ValueError(CUT_OFF)
    return np.array(places)


def _places(body: memoryview, at: int, count: int, properties: list[_Property]) -> tuple[Indices, int]:
    """Where each record's properties start, as (properties, count), and where the last one ends."""
    if count * sum((own.count or own.value).size for own in properties) > len(body) - at:
        raise ValueError(CUT_OFF)
    first = _walk(body, at, min(count, 1), properties)
    stride = int(first[-1] - at)
    if not stride:
        return np.empty((len(properties), 0), np.int64), at
    if at + count * stride <= len(body):  # Most files have lists of one length, which need no walk.
        places = first[:-1, None] + stride * np.arange(count)
        sizes = (
            _values(body, own.count, row) for own, row in zip(properties, places, strict=True) if own.count
        )
        if all(row.min() == row.max() for row in sizes):
            return places, at + count * stride
    places = _walk(body, at, count, properties)
    return places[:-1].reshape(count, -1).T, int(places[-1])


def _lists(body: memoryview, found: Mapping[str, tuple[_Property, Indices]]) -> tuple[Indices, NDArray]:
    """The sizes and the joined items of an element's lists of vertices."""
    for own, places in (found[name] for name in ("vertex_indices", "vertex_index") if name in found):
        if own.count:
            sizes = _values(body, own.count, places).astype(np.int64)
            return sizes, _values(body, own.value, runs(places + own.count.size, sizes, own.value.size))
    if any(len(places) for _, places in found.values()):
        raise ValueError("its faces have no list 'vertex_indices'")
    return np.empty(0, np.int64), np.empty(0, np.int64)


def _measures(body: memoryview, found: Mapping[str, tuple[_Property, Indices]]) -> dict[str, Floats]:
    """An element's other numbers, by their names."""
    skipped = set(_NO_MEASURES)
    for pair in ({"s", "t"}, {"u", "v"}):  # Of a texture. With a w, they are a velocity.
        skipped |= pair if pair <= found.keys() and "w" not in found else set()
    columns = {
        name: _values(body, own.value, places).astype(float)
        for name, (own, places) in found.items()
        if not own.count and name not in skipped and len(places)
    }
    # MeshLab's slot for one value is often empty, or a copy of a named one.
    if (quality := columns.get("quality")) is not None:
        others = [np.zeros(len(quality)), *(column for column in columns.values() if column is not quality)]
        if any(np.array_equal(quality, column, equal_nan=True) for column in others):
            del columns["quality"]
    return columns


def _header(data: bytes) -> str:
    """In lower case, but for the names of the values."""
    lines = []
    for line in data.removeprefix(codecs.BOM_UTF8).splitlines():
        *words, name = [word.decode(errors="replace") for word in line.split()] or [""]
        is_value = " ".join(words[:1]).lower() == "property" and name.lower() not in _NO_MEASURES
        lines.append(" ".join([*map(str.lower, words), name if is_value else name.lower()]))
    return "\n".join(["", *lines, ""])


def read_ply(data: bytes) -> Polygons:
    if not (end := re.search(rb"[\r\n][ \t]*end_header[ \t]*(\r?\n|\r)", data, re.IGNORECASE)):
        raise ValueError("its header has no end")
    header, body = _header(data[: end.start()]), memoryview(data)[end.end() :]
    if not (form := re.search(r"\n[ \t]*format\s+(ascii|binary_(little|big)_endian)\s", header)):
        raise ValueError("its header names no format")
    if is_text := form[1] == "ascii":
        body = rows_of(bytes(body)).numbers.view(np.uint8).data
    found, at = dict[str, dict[str, tuple[_Property, Indices]]](), 0
    for name, count, properties in _elements(header, is_text):
        places, at = _places(body, at, count, list(properties.values()))
        found[name] = dict(zip(properties, zip(properties.values(), places, strict=True), strict=True))
    if bytes(body[at:]).strip(b"" if is_text else b"\0\r\n "):
        raise ValueError(MORE_THAN_COUNTED)
    axes = [found.get("vertex", {}).get(axis) for axis in "xyz"]
    columns = [_values(body, own.value, places) for own, places in filter(None, axes) if not own.count]
    if len(columns) < 3:
        raise ValueError("its vertices lack an x, y or z")
    polygons = Polygons(np.column_stack(columns), *_lists(body, found.get("face", {})))
    of_faces = at_vertices(polygons, _measures(body, found.get("face", {})))
    values = _measures(body, found["vertex"])
    polygons = replace(polygons, values=values | {k: v for k, v in of_faces.items() if k not in values})
    if "tristrips" not in found:
        return polygons
    sizes, corners = _lists(body, found["tristrips"])
    corners = np.insert(corners.astype(float), np.cumsum(sizes), -1)  # -1 ends a strip.
    return with_strips(
        polygons, np.diff(np.flatnonzero(corners == -1), prepend=-1) - 1, corners[corners != -1]
    )


def _named(columns: Mapping[str, NDArray], taken: Collection[str]) -> dict[str, NDArray]:
    """The columns under names that a header can hold: one word each, and each once."""
    named: dict[str, NDArray] = {}
    for name, column in columns.items():
        word = "_".join(name.split()) or "values"
        while word in named or word.lower() in taken:
            word += "_"
        named[word] = column
    return named


def write_ply(
    path: Path,
    mesh: Mesh,
    values: Mapping[str, Floats],
    face_values: Mapping[str, NDArray],
    colors: NDArray[np.uint8] | None,
    edges: Indices | None,
    space: str,
) -> None:
    """It is binary. The first of `values` is also MeshLab's `quality`, unless another has that name."""
    values, face_values = _named(values, _NO_MEASURES), _named(face_values, _NO_MEASURES)
    doubles = dict(zip("xyz", mesh.vertices.T, strict=True))
    if values:
        doubles |= {"quality": next(iter(values.values())), **values}
    channels = {} if colors is None else dict(zip(("red", "green", "blue", "alpha"), colors.T, strict=True))
    layout = [(name, "<f8") for name in doubles] + [(name, "u1") for name in channels]
    vertices = np.rec.fromarrays([*doubles.values(), *channels.values()], dtype=layout)
    faces = np.empty(
        len(mesh.faces), [("count", "u1"), ("corners", "<i4", 3), ("own", "<f8", (len(face_values),))]
    )
    faces["count"], faces["corners"] = 3, mesh.faces
    for k, column in enumerate(face_values.values()):
        faces["own"][:, k] = column
    header = ["ply", "format binary_little_endian 1.0", *([f"comment SPACE={space}"] if space else [])]
    header += [f"element vertex {len(vertices)}", *(f"property double {name}" for name in doubles)]
    header += [f"property uchar {name}" for name in channels]
    header += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
    header += [f"property double {name}" for name in face_values]
    if edges is not None:
        header += [f"element edge {len(edges)}", "property int vertex1", "property int vertex2"]
    with path.open("wb") as file:
        file.write("\n".join([*header, "end_header\n"]).encode())
        file.writelines([vertices.data, faces.data, b"" if edges is None else edges.astype("<i4").tobytes()])
