"""Named parts of a mean shape."""

import numpy as np

from shapefilters.core.arrays import Mask
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.vessels.aorta import find_aorta
from shapefilters.core.vessels.tracing import trace_centerline
from shapefilters.core.vessels.wall import Wall
from shapefilters.document import Document


def region_vertices(region: str, doc: Document, mean: Mesh) -> Mask:
    """`all` of its vertices, an aorta's `branches`, or the `selection` of the current mesh."""
    if region == "all":
        return np.ones(len(mean.vertices), bool)
    if region == "branches":
        wall = Wall.of(mean)
        return find_aorta(wall, trace_centerline(wall)).centerline.project(mean.vertices)[0] > 0
    selection = doc.current.selection
    if selection is None or len(selection) != len(mean.vertices):
        raise BadInput(
            "Select the region on the model's mean, or on a registered mesh, and make that current."
        )
    return selection
