"""Turning a segmentation into a surface."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from shapefilters.core.mesh import Mesh
from shapefilters.document import Document
from shapefilters.io.meshes import mesh_stem
from shapefilters.io.meshes.label_images import is_segmentation, read_segmentation
from shapefilters.layers import Layer
from shapefilters.parameters import InputFile
from shapefilters.registry import Result, register

# The filters that take an `unread` layer, since their `label` says which structures are meant.
READERS = ("generate_surface_from_segmentation", "generate_projection_on_model")


def unread(path: Path) -> Layer:
    """A layer that stands for a segmentation, until its labels are known."""
    return Layer(mesh_stem(path), Mesh(np.zeros((0, 3))), path=path)


def segmented(layer: Layer, label: str = "", *, usual: str = "") -> tuple[Layer, Result]:
    """An `unread` layer with its surface, and the figure `labels`. Any other layer stays as it is."""
    if len(layer.mesh.vertices) or not (layer.path and is_segmentation(layer.path)):
        return layer, {}
    found = read_segmentation(layer.path, label, usual=usual)
    layer = layer.with_mesh(found.mesh).with_frame(space="LPS" if found.oriented else "")
    return layer.in_millimetres(1.0), {"labels": ", ".join(found.labels)}


@register(
    "Read Segmentation",
    methods="{% if label %}In label images, the surface was drawn around the label {{ label }}.{% endif %}",
)
def generate_surface_from_segmentation(
    doc: Document, *, label: str = "", segmentation: InputFile = InputFile("")
) -> Result:
    """Draw the surface around some structures of a label image, or of a folder of masks, in LPS and mm.

    As the first step of a run, it reads each case's own segmentation. A case that is a mesh stays as it is.

    Args:
        label: The numbers or names of the structures, with commas between them. They are joined. Empty for
            the only structure, or else for the one called aorta, with the arch's branches.
        segmentation: An image or a folder to add as a new layer. Empty in a run.

    Returns:
        `labels`, those that were found, and `mesh_id`.
    """
    if segmentation:
        layer = unread(Path(segmentation))
        doc.add(replace(layer, case=layer.name))
    figures: Result = {}
    for mesh_id in doc.ids:
        layer, found = segmented(doc[mesh_id], label)
        if found:
            doc[mesh_id], figures = layer, found
    return figures | {"mesh_id": doc.current_id}
