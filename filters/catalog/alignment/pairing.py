"""What the alignment filters take from two layers: the parts to fit, and the points picked on both."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from shapefilters.catalog.landmarks.picked import landmarks_of
from shapefilters.core.arrays import Points
from shapefilters.core.errors import BadInput
from shapefilters.core.landmarks import present
from shapefilters.core.mesh import Mesh
from shapefilters.core.transform import transform
from shapefilters.document import Document
from shapefilters.io.landmarks import Landmarks, read_landmarks
from shapefilters.io.landmarks.record import in_one_order
from shapefilters.layers import Layer

Start = Literal["auto", "search", "landmarks", "current"]


def two_layers(doc: Document, first: int, second: int) -> tuple[Layer, Layer]:
    """Two different layers."""
    if first == second:
        raise BadInput(f"Both meshes are layer {first}. Choose two different layers.")
    return doc[first], doc[second]


def selected_part(layer: Layer) -> Mesh:
    """The selected faces or points in world coordinates, or all of them if nothing is selected."""
    mesh = layer.world
    if layer.selection is None:
        return mesh
    if not len(mesh.faces):
        return Mesh(mesh.vertices[layer.selection])
    if not (faces := np.logical_and.reduce(layer.selection[mesh.faces.T])).any():
        raise BadInput(f"The selection on '{layer.name}' holds no whole face. Select a region, or nothing.")
    return mesh.submesh(faces)[0]


def picked_on(layer: Layer, file: str) -> Landmarks | None:
    """The points of a file, or else the layer's own, in the layer's own coordinates."""
    if not file:
        return None if layer.landmarks is None else landmarks_of(layer)
    picked, *others = read_landmarks(file)
    if others or picked.points.shape[1] != 3:
        raise BadInput(f"{file} must hold the 3D points of one specimen.")
    return picked.in_space(layer.frame.space)


def picked_pairs(layers: Sequence[Layer], files: Sequence[str], start: Start) -> tuple[Points, Points] | None:
    """The world positions of the points that both layers have, if the alignment is to start from them."""
    if start in ("search", "current"):
        return None
    ours, theirs = map(picked_on, layers, files)
    if ours is None or theirs is None:
        if start == "landmarks" or any(files):
            lacking = layers[ours is not None].name
            raise BadInput(
                f"'{lacking}' has no picked points. Give a landmark file for each of the two meshes."
            )
        return None
    first, second = (landmarks.points for landmarks in in_one_order([ours, theirs]))
    if len(first) != len(second):
        raise BadInput(
            f"'{layers[0].name}' has {len(first)} picked points and '{layers[1].name}' has {len(second)}. "
            "Pick the same points on both, in the same order."
        )
    both = present(first + second)
    if both.sum() < 3:
        raise BadInput(f"Only {both.sum()} points are picked on both meshes. Pick at least 4.")
    return transform(layers[0].matrix, first[both]), transform(layers[1].matrix, second[both])
