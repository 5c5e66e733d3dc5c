"""Mesh files, by their suffix."""

from shapefilters.io.meshes.files import (
    MESH_SUFFIXES,
    MeshFile,
    mesh_stem,
    mesh_suffix,
    read_mesh,
    read_mesh_file,
    write_mesh,
)

__all__ = [
    "MESH_SUFFIXES",
    "MeshFile",
    "mesh_stem",
    "mesh_suffix",
    "read_mesh",
    "read_mesh_file",
    "write_mesh",
]
