"""Maps of the distance between two surfaces."""

from dataclasses import replace

import numpy as np

from shapefilters.core.colors import color_limit, diverging
from shapefilters.core.errors import BadInput
from shapefilters.core.search.signed import signed_distances
from shapefilters.document import Document, MeshId
from shapefilters.parameters import Auto, Positive
from shapefilters.registry import Result, register


@register("Signed Distance Map")
def compute_scalar_by_signed_distance(
    doc: Document,
    *,
    measuredmesh: MeshId = MeshId(1),
    referencemesh: MeshId = MeshId(0),
    colorlimit: Positive | Auto = "auto",
) -> Result:
    """Colour a mesh by its signed distance from another, as both lie.

    It is red where it stands out of the reference, and blue where it lies beneath. Where the reference
    has a hole or has ended, it is grey and has no value. The distances become its vertex quality.

    Args:
        measuredmesh: The mesh or point cloud to colour.
        referencemesh: The surface to measure from. Its faces must look outward.
        colorlimit: The distance that gets the full colour. Auto takes the 98th percentile.

    Returns:
        `mean_signed_distance`, `mean_absolute_distance`, `rms_distance` and `largest_distance`, weighted by
        area; `measured_share`, the part of the area that has a value; and `colorlimit`.
    """
    layer, reference = doc[measuredmesh], doc[referencemesh]
    side = np.sign(np.linalg.det(reference.matrix))  # A mirroring matrix turns the faces over.
    distances = side * signed_distances(layer.world.vertices, reference.world)
    known = np.isfinite(distances)
    values, weights = distances[known], layer.world.weights[known]
    if not weights.sum() > 0:
        raise BadInput(f"No part of '{layer.name}' faces '{reference.name}'. Align them first.")
    limit = color_limit(distances) if colorlimit == "auto" else colorlimit
    others = {name: kept for name, kept in layer.scalars.items() if name != "signed_distance"}
    scalars = {"signed_distance": distances, **others}
    doc[measuredmesh] = replace(layer, scalars=scalars, colors=diverging(distances, limit))
    return {
        "mean_signed_distance": float(np.average(values, weights=weights)),
        "mean_absolute_distance": float(np.average(np.abs(values), weights=weights)),
        "rms_distance": float(np.sqrt(np.average(values**2, weights=weights))),
        "largest_distance": float(np.abs(values).max()),
        "measured_share": float(weights.sum()),
        "colorlimit": limit,
    }
