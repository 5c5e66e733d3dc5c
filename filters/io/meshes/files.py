"""Which reader each suffix has. A file is read whole or refused."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.repair import weld
from shapefilters.io.meshes.image_formats import IMAGE_READERS
from shapefilters.io.meshes.label_images import read_segmentation
from shapefilters.io.meshes.obj import read_obj
from shapefilters.io.meshes.off import read_off
from shapefilters.io.meshes.ply import read_ply
from shapefilters.io.meshes.polygons import Polygons, last_corner_strays, triangulated
from shapefilters.io.meshes.stl import read_stl
from shapefilters.io.meshes.vtk_files import read_vtk, read_vtp
from shapefilters.io.text import read_bytes

_READERS: dict[str, Callable[[bytes], Polygons]] = {
    ".stl": read_stl,
    ".ply": read_ply,
    ".obj": read_obj,
    ".off": read_off,
    ".vtp": read_vtp,
    ".vtk": read_vtk,
}
MESH_SUFFIXES = (*_READERS, *IMAGE_READERS)
_ENDS_IN_AN_INDEX = re.compile(rb"\d\s+\d+\Z")  # With no line break after it, so it may have lost digits.


def mesh_suffix(path: str | Path) -> str:
    """Which of MESH_SUFFIXES a file has, in any letter case; empty if none."""
    return next((suffix for suffix in MESH_SUFFIXES if Path(path).name.lower().endswith(suffix)), "")


def mesh_stem(path: str | Path) -> str:
    """A file's name without its mesh suffix."""
    name = Path(path).name
    return name[: len(name) - len(mesh_suffix(path))]


def _mesh_in(data: bytes, suffix: str) -> Mesh:
    polygons = _READERS[suffix](data)
    mesh = triangulated(polygons)
    if _ENDS_IN_AN_INDEX.search(data[-40:].replace(b"/", b" ")) and last_corner_strays(polygons):
        raise ValueError("its last face is unfinished, so it was probably cut off")
    return weld(mesh) if suffix == ".stl" else mesh


def read_mesh(path: str | Path) -> Mesh:
    """The file's vertices, in their order, and its polygons as triangles. STL's loose corners are welded."""
    if not (suffix := mesh_suffix(path)):
        raise BadInput(f"{path}: this is not a mesh file. Use one of {', '.join(MESH_SUFFIXES)}.")
    if suffix in IMAGE_READERS:
        return read_segmentation(path).mesh
    data = read_bytes(path)
    try:
        with np.errstate(all="ignore"):  # Repair Surface drops the vertices that are not finite.
            mesh = _mesh_in(data, suffix)
    except MemoryError:
        raise BadInput(f"{path}: it does not fit in this computer's memory.") from None
    except Exception as error:
        cause = str(error).rstrip(".!") if isinstance(error, ValueError) else "its content is damaged"
        raise BadInput(f"{path}: the file cannot be read as {suffix[1:].upper()}: {cause}.") from error
    if not np.isfinite(mesh.vertices).all(axis=1).any():
        raise BadInput(f"{path}: the file holds no surface and no points.")
    return mesh
