"""Filters that choose and save layers."""

from dataclasses import replace
from typing import Literal

import numpy as np

from shapefilters.core.errors import BadInput
from shapefilters.core.transform import is_reflection, scale_of
from shapefilters.document import Document, MeshId
from shapefilters.io.meshes import write_mesh
from shapefilters.io.text import file_name_for
from shapefilters.layers import Layer
from shapefilters.parameters import OutputFile
from shapefilters.registry import Result, register

MeshFormat = Literal["ply", "vtp"]


def save_layer(
    doc: Document, layer: Layer, stem: str, *, folder: str = "", world: bool = True, meshformat: str = "ply"
) -> None:
    """Write a layer under the Document's folder, with its colours and values per vertex."""
    path = doc.folder / folder / f"{file_name_for(stem)}.{meshformat}"
    mesh = layer.world if world else layer.mesh
    if world and is_reflection(layer.matrix):  # A mirror image would be inside out.
        mesh = mesh.flipped()
    turned = world and not np.allclose(layer.matrix[:3, :3] / scale_of(layer.matrix), np.eye(3))
    space = "LPS" if turned and layer.frame.space else layer.frame.space
    write_mesh(path, mesh, scalars=layer.values, colors=layer.colors, edges=layer.edges, space=space)


@register("Choose Current and Visible Layers")
def set_current_and_visible_layers(
    doc: Document, *, currentmesh: MeshId = MeshId(0), hidden: str = ""
) -> Result:
    """Choose the layers that the next filters act on.

    MeshLab does not record a click on a layer, so a saved script needs this step in its place.

    Args:
        currentmesh: The layer to make current.
        hidden: The ids of the layers to hide, with spaces between them. All others are shown.

    Returns:
        Nothing.
    """
    words = set(hidden.split())
    if not all(word.isdecimal() for word in words):
        raise BadInput(f"'hidden' must be layer ids with spaces between them, not {hidden!r}.")
    doc[currentmesh]  # Refuses an unknown id.
    doc.current_id = currentmesh
    for mesh_id in doc.ids:
        if doc[mesh_id].visible != (visible := str(mesh_id) not in words):
            doc[mesh_id] = replace(doc[mesh_id], visible=visible)
    return {}


@register("Save Case Mesh")
def save_case_mesh(
    doc: Document,
    *,
    folder: OutputFile = OutputFile("meshes"),
    world: bool = False,
    meshformat: MeshFormat = "ply",
) -> Result:
    """Write the current mesh as `<folder>/<name>.ply`, with its colours and values per vertex.

    Args:
        folder: The folder to write in. In a run, it lies inside the output folder. Empty for none.
        world: Apply the layer's matrix. Otherwise the mesh is in the frame and unit of its input.
        meshformat: `vtp` writes `<name>.vtp`, whose values ParaView and pyvista see. The meshes that a run
            writes by itself follow it.

    Returns:
        Nothing.
    """
    if folder:
        stem = doc.current.case or doc.current.name
        save_layer(doc, doc.current, stem, folder=folder, world=world, meshformat=meshformat)
    return {}
