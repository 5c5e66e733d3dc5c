"""What the landmark filters share: a layer's landmarks, with their names."""

from dataclasses import dataclass

import numpy as np

from shapefilters.core.arrays import Mask
from shapefilters.document import Document, MeshId
from shapefilters.io.landmarks import Landmarks
from shapefilters.layers import Layer


@dataclass(frozen=True)
class Carried:
    """Side data: which of a layer's landmarks were not given, but came from other specimens."""

    which: Mask


@dataclass(frozen=True)
class HeldOut:
    """Side data: landmarks steered this layer's fit, and had this transfer error when they did not."""

    error: float


def landmarks_of(layer: Layer) -> Landmarks:
    """Its points and their labels. Those no longer count once points were added or removed in MeshLab."""
    points, labels = np.asarray(layer.landmarks), layer.landmark_labels
    found = layer.find(Carried)
    carried = tuple(found.which.tolist()) if found and len(found.which) == len(points) else ()
    labels = labels if len(labels) == len(points) else ()
    return Landmarks(points, labels, layer.case, layer.frame.space, carried)


def marked(doc: Document) -> dict[MeshId, Layer]:
    """The cohort's layers that have landmarks."""
    return {i: layer for i, layer in doc.cohort(at_least=1).items() if layer.landmarks is not None}
