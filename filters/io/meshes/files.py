"""Which reader and writer each suffix has. A file is read whole or refused."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from shapefilters.core.arrays import Floats, Indices
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.repair import weld
from shapefilters.io.meshes.image_formats import IMAGE_READERS
from shapefilters.io.meshes.label_images import read_segmentation
from shapefilters.io.meshes.obj import read_obj
from shapefilters.io.meshes.off import read_off
from shapefilters.io.meshes.ply import read_ply, write_ply
from shapefilters.io.meshes.polygons import Polygons, last_corner_strays, triangulated
from shapefilters.io.meshes.scenes import read_3mf, read_glb
from shapefilters.io.meshes.stl import read_stl
from shapefilters.io.meshes.vtk_files import read_vtk, read_vtk_xml, write_vtp
from shapefilters.io.spaces import Space, to_lps
from shapefilters.io.text import read_bytes, reading, replacing

_READERS: dict[str, Callable[[bytes], Polygons]] = {
    ".stl": read_stl,
    ".ply": read_ply,
    ".obj": read_obj,
    ".off": read_off,
    ".vtp": read_vtk_xml,
    ".vtu": read_vtk_xml,
    ".vtk": read_vtk,
    ".glb": read_glb,
    ".3mf": read_3mf,
}
_WRITERS = {".ply": write_ply, ".vtp": write_vtp}
MESH_SUFFIXES = (*_READERS, *IMAGE_READERS)
_LOOSE_CORNERS = (".stl", ".glb")  # GLB repeats a vertex at each seam of its normals or its texture.
_ENDS_IN_AN_INDEX = re.compile(rb"\d\s+\d+\Z")  # With no line break after it, so it may have lost digits.
_HEADER = 4096  # Bytes, in which a comment may name the space as 3D Slicer does.


@dataclass(frozen=True, eq=False)
class MeshFile:
    """All that is read of a file."""

    mesh: Mesh  # With the file's own numbers.
    scalars: Mapping[str, Floats] = field(default_factory=dict)  # (n,) each, under the file's names.
    space: Space = ""


def mesh_suffix(path: str | Path) -> str:
    """Which of MESH_SUFFIXES a file has, in any letter case; empty if none."""
    return next((suffix for suffix in MESH_SUFFIXES if Path(path).name.lower().endswith(suffix)), "")


def mesh_stem(path: str | Path) -> str:
    """A file's name without its mesh suffix."""
    name = Path(path).name
    return name[: len(name) - len(mesh_suffix(path))]


def _space_in(header: bytes) -> Space:
    found = re.search(rb"\bSPACE=(RAS|LPS)", header)
    return "" if not found else "RAS" if found[1] == b"RAS" else "LPS"


def headed_space(path: str | Path) -> Space:
    """The space that the header of a file names, for one that MeshLab has read. Empty if it is gone."""
    with suppress(OSError):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                return _space_in(file.read(_HEADER))
    return ""


def _content(data: bytes, suffix: str) -> MeshFile:
    polygons = _READERS[suffix](data)
    mesh = triangulated(polygons)
    if _ENDS_IN_AN_INDEX.search(data[-40:].replace(b"/", b" ")) and last_corner_strays(polygons):
        raise ValueError("its last face is unfinished, so it was probably cut off")
    space = _space_in(f"SPACE={polygons.space} ".encode() + data[:_HEADER])
    return MeshFile(weld(mesh) if suffix in _LOOSE_CORNERS else mesh, polygons.values, space)


def read_mesh_file(path: str | Path) -> MeshFile:
    """The file's vertices, in their order, and its polygons as triangles. Loose corners are welded."""
    if not (suffix := mesh_suffix(path)):
        raise BadInput(f"{path}: this is not a mesh file. Use one of {', '.join(MESH_SUFFIXES)}.")
    if suffix in IMAGE_READERS:
        found = read_segmentation(path)
        return MeshFile(found.mesh, space="LPS" if found.oriented else "")
    data = read_bytes(path)
    with reading(path, suffix[1:].upper()):
        content = _content(data, suffix)
    if not np.isfinite(content.mesh.vertices).all(axis=1).any():
        raise BadInput(f"{path}: the file holds no surface and no points.")
    return content


def read_mesh(path: str | Path) -> Mesh:
    """The mesh of `read_mesh_file`. If it is in RAS, it is turned into LPS, as landmarks are."""
    content = read_mesh_file(path)
    return content.mesh.transformed(to_lps("RAS")) if content.space == "RAS" else content.mesh


def write_mesh(
    path: str | Path,
    mesh: Mesh,
    *,
    scalars: Mapping[str, Floats] | None = None,
    face_values: Mapping[str, NDArray] | None = None,
    colors: NDArray[np.uint8] | None = None,
    edges: Indices | None = None,
    space: Space = "",
) -> None:
    """Write a `.ply` or a `.vtp` in double precision.

    `scalars` are (n,) each, `face_values` (faces,), `colors` (n, 4) and a polyline's `edges` (e, 2).
    `space` is the one that the numbers are in.
    """
    if (suffix := mesh_suffix(path)) not in _WRITERS:
        raise BadInput(f"{path}: a mesh is written as {' or '.join(_WRITERS)}.")
    with replacing(path) as scratch:
        _WRITERS[suffix](scratch, mesh, scalars or {}, face_values or {}, colors, edges, space)
