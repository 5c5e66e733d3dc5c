"""Mesh files, by their suffix."""

from shapefilters.io.meshes.files import MESH_SUFFIXES, mesh_stem, mesh_suffix, read_mesh
from shapefilters.io.meshes.ply import write_mesh

__all__ = ["MESH_SUFFIXES", "mesh_stem", "mesh_suffix", "read_mesh", "write_mesh"]
