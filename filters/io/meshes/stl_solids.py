"""Text STL with a named solid for each patch, which is how OpenFOAM and gmsh tell boundaries apart."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from shapefilters.core.arrays import Floats, Indices
from shapefilters.core.mesh import Mesh
from shapefilters.io.text import replacing

Text = NDArray[np.uint8]  # A line in each row.
_DIGITS = 9


def _word(text: str, rows: int) -> Text:
    return np.broadcast_to(np.frombuffer(text.encode(), np.uint8), (rows, len(text)))


def _whole_digits(numbers: Floats) -> int:
    return len(str(int(np.abs(numbers).max() + 0.5)))


def as_written(mesh: Mesh) -> Mesh:
    """The mesh with the coordinates that its file gets."""
    return mesh.with_vertices(mesh.vertices.round(_DIGITS - _whole_digits(mesh.vertices)))


def _lines(start: str, triples: Floats, digits: int) -> Text:
    """Lines of one width, with so many digits of the largest number. Formatting each is far slower."""
    whole = _whole_digits(triples)
    decimals = max(digits - whole, 1)
    rest = np.rint(np.abs(triples) * 10.0**decimals).astype(np.int64)
    numbers = np.full((len(triples), 3, whole + decimals + 3), ord(" "), np.uint8)
    numbers[triples < 0, 1], numbers[..., whole + 2] = ord("-"), ord(".")
    for place in reversed([*range(2, whole + 2), *range(whole + 3, numbers.shape[2])]):
        tens = rest // 10
        numbers[..., place], rest = ord("0") + rest - 10 * tens, tens
    return np.hstack([_word(start, len(rest)), numbers.reshape(len(rest), -1), _word("\n", len(rest))])


def write_solids(path: str | Path, mesh: Mesh, patches: Indices, names: Sequence[str]) -> None:
    """Write the faces of patch k as the solid `names[k]`. A vertex has the same digits everywhere."""
    count, vertices = len(mesh.faces), _lines("vertex", mesh.vertices, _DIGITS)
    facets = np.hstack(
        [
            _lines("facet normal", mesh.face_normals, 5),
            _word("outer loop\n", count),
            vertices.take(mesh.faces, axis=0).reshape(count, -1),
            _word("endloop\nendfacet\n", count),
        ]
    )
    with replacing(path) as scratch, scratch.open("wb") as file:
        for patch, name in enumerate(names):
            file.write(f"solid {name}\n".encode())
            file.write(facets[patches == patch].data)
            file.write(f"endsolid {name}\n".encode())
