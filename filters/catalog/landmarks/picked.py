"""What the landmark filters share: a layer's landmarks, with their names."""

import numpy as np

from shapefilters.document import Document, MeshId
from shapefilters.io.landmarks import Landmarks
from shapefilters.layers import Layer


def landmarks_of(layer: Layer) -> Landmarks:
    """Its points and their labels. Those no longer count once points were added or removed in MeshLab."""
    points, labels = np.asarray(layer.landmarks), layer.landmark_labels
    return Landmarks(points, labels if len(labels) == len(points) else (), layer.case, layer.frame.space)


def marked(doc: Document) -> dict[MeshId, Layer]:
    """The cohort's layers that have landmarks."""
    return {i: layer for i, layer in doc.cohort(at_least=1).items() if layer.landmarks is not None}
