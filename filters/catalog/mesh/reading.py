"""A mesh file as a layer."""

from pathlib import Path

from shapefilters.io.meshes import mesh_stem, read_mesh_file
from shapefilters.io.spaces import to_lps
from shapefilters.layers import Frame, Layer


def read_layer(path: Path) -> Layer:
    """Its own coordinates are the file's numbers. If those are in RAS, its matrix turns them into LPS."""
    file = read_mesh_file(path)
    layer = Layer(mesh_stem(path), file.mesh, to_lps(file.space), path=path, frame=Frame(space=file.space))
    return layer.with_file_values(file.scalars)
