"""The centerline of any vessel tree."""

from dataclasses import replace
from typing import Literal

import numpy as np

from shapefilters.catalog.vessels.vessel_layers import inlet_of, keeping, kept
from shapefilters.catalog.vessels.walls import wall_of
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.vessels.aorta import Aorta, find_aorta
from shapefilters.core.vessels.centerline import Centerline
from shapefilters.core.vessels.inlet import starts_at
from shapefilters.core.vessels.tracing import trace_centerline
from shapefilters.core.vessels.wall import Wall
from shapefilters.document import Document
from shapefilters.layers import Layer
from shapefilters.registry import Result, register


def as_aorta(wall: Wall, centerline: Centerline) -> Aorta | None:
    """The aorta, if the tree has an arch with both its limbs."""
    try:
        aorta = find_aorta(wall, centerline)
    except BadInput:
        return None
    return None if aorta.missing else aorta


def _polyline(centerline: Centerline, name: str) -> Layer:
    tubes = [vessel.tube for vessel in centerline.vessels]
    branch = np.repeat(np.arange(len(tubes)), [len(tube.points) for tube in tubes])
    scalars = {
        "radius": np.concatenate([tube.radii for tube in tubes]),
        "branch": branch.astype(float),
        "length": np.concatenate([tube.along for tube in tubes]) + centerline.starts()[branch],
    }
    edges = np.add.outer(np.flatnonzero(branch[1:] == branch[:-1]), np.arange(2))
    return Layer(name, Mesh(np.vstack([tube.points for tube in tubes])), edges=edges, scalars=scalars)


@register(
    "Vessel Centerline",
    methods="The centerline of each vessel was traced {% if method == 'vmtk' %}by VMTK{% else %}through the "
    "centroids of its cross-sections{% endif %}.",
    paper="aorta",
)
def generate_vessel_centerline(
    doc: Document, *, method: Literal["default", "vmtk"] = "default", inlet: str = ""
) -> Result:
    """Add the centerline of the current mesh, a vessel tree with open, capped or closed ends.

    The new polyline layer has the scalars `radius` (of the inscribed ball), `branch` (0 for the trunk)
    and `length` (from the inlet). The wall stays the current layer, and gets `length` and `branch` too.

    Args:
        method: `default` follows the centroids of the cross-sections. `vmtk` has VMTK find the paths
            between the same ends, and needs the extra `vmtk`.
        inlet: A point near the inlet, as "x y z" in the mesh's own coordinates. Without it, an aorta
            starts at its ascending end, and another tree at the wider end of its trunk.

    Returns:
        `mesh_id` of the centerline, and `vessels`, the number of its branches with the trunk.
    """
    layer = doc.current
    wall = wall_of(layer.world)
    centerline = trace_centerline(wall)
    if (point := inlet_of(layer, inlet)) is not None:
        centerline = centerline if starts_at(centerline, point) else centerline.reversed()
    elif aorta := kept(layer, Aorta) or as_aorta(wall, centerline):
        centerline = aorta.centerline
    if method == "vmtk":
        from shapefilters.catalog.vessels.vmtk import retrace_by_vmtk

        centerline = retrace_by_vmtk(wall, centerline)
    branch, length = centerline.project(layer.world.vertices)
    scalars = {"length": length, "branch": branch.astype(float)}
    side = {kind: value for kind, value in layer.side.items() if kind is not Aorta}
    doc.current = keeping(
        replace(layer, scalars=scalars | dict(layer.scalars) | scalars, side=side), centerline
    )
    mesh_id = doc.add(_polyline(centerline, f"{layer.name} centerline"), make_current=False)
    return {"mesh_id": mesh_id, "vessels": len(centerline.vessels)}
