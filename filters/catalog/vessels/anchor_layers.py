"""A layer as a vessel without an arch: its anchors, its unit, and the names of its limbs."""

import numpy as np

from shapefilters.catalog.vessels.vessel_layers import inlet_of, keeping, kept
from shapefilters.core.errors import BadInput
from shapefilters.core.transform import is_reflection
from shapefilters.core.units import MILLIMETRES, Gauge, Unit, plausible_units
from shapefilters.core.vessels.anchors import Anchored, find_anchors
from shapefilters.core.vessels.arch import typical_radius
from shapefilters.core.vessels.centerline import Centerline
from shapefilters.core.vessels.inlet import parse_point
from shapefilters.core.vessels.tracing import trace_centerline
from shapefilters.core.vessels.wall import Wall
from shapefilters.document import Document
from shapefilters.layers import Layer
from shapefilters.registry import Result

_WIDTH_MM = (4.0, 70.0)  # From a carotid artery, or a baby's aorta, to a giant aneurysm.
_ALONG = 0.7  # The least cosine between a fork's directions and the patient's axes, if it lies as scanned.
_BENT = 8.0  # In degrees. Iliac arteries turn back by 20° to 40°.


def _millimetres(doc: Document, layer: Layer, width: float, unit: Unit) -> float:
    """How many millimetres a world unit is."""
    if unit != "auto":
        return layer.millimetres_if(unit)
    units = plausible_units(Gauge(width, *_WIDTH_MM))
    if layer.frame.unit in MILLIMETRES:
        factor = layer.millimetres_if(layer.frame.unit)
        if "mm" in plausible_units(Gauge(factor * width, *_WIDTH_MM)):
            return factor
    if not units:
        raise BadInput(
            f"The vessel is {width:.3g} wide, which is no large artery in mm, cm or m. Set 'unit'."
        )
    # What is under 4 mm wide would pass for ten times as large, had its file not said so.
    if len(units) > 1 or layer.frame.unit in MILLIMETRES:
        doc.doubt(layer, f"Size does not tell the unit: the vessel is {width:.3g} wide. Set 'unit'.")
    return MILLIMETRES[units[0]]


def anchored(doc: Document, layer: Layer, unit: Unit = "auto", inlet: str = "") -> Layer:
    """The layer with world coordinates in millimetres, and with its anchors."""
    if layer.find(Anchored) and unit == "auto" and not inlet:
        return layer
    wall = Wall.of(layer.world)
    found = find_anchors(wall, kept(layer, Centerline) or trace_centerline(wall), inlet_of(layer, inlet))
    factor = _millimetres(doc, layer, 2 * typical_radius(found.centerline.trunk), unit)
    return keeping(layer, found, found.centerline).in_millimetres(factor)


def anchors_of(layer: Layer) -> Anchored:
    """Those of an `anchored` layer, in millimetres."""
    return layer.side[Anchored].transformed(layer.matrix)


def figures_of(layer: Layer) -> Result:
    vessel = anchors_of(layer)
    figures = {"unit": layer.frame.unit, "landmark": "" if vessel.anchor == "end" else vessel.anchor}
    return figures | ({"fork_angle": vessel.fork.angle(vessel.centerline)} if vessel.fork else {})


def side_of(layer: Layer) -> int | None:
    """Which limb of a fork is the left: by the user's table, by the patient's axes, or by its bend."""
    own = layer.side[Anchored]
    if not own.fork:
        return None
    if text := layer.metadata.get("left_limb", "").strip():
        point = parse_point(text, "'left_limb'")[None]
        return int(np.argmin([tube.project(point)[1][0] for tube in own.fork.limbs(own.centerline)]))
    up, first, second = own.fork.directions(own.centerline)
    leftward = (
        (first - second)[0] / np.linalg.norm(first - second) * (-1 if layer.frame.space == "RAS" else 1)
    )
    if layer.frame.space and up[2] > _ALONG and abs(leftward) > _ALONG:
        return int(leftward < 0)
    bend = own.fork.bend(own.centerline) * (-1 if is_reflection(layer.matrix) else 1)
    return int(bend < 0) if abs(bend) > _BENT else None


def limb_names(doc: Document, layer: Layer, by: str) -> tuple[str, ...]:
    """What a fork's two limbs are called, `by` their side or their width, or whichever can be told."""
    own, left = layer.side[Anchored], side_of(layer)
    if by == "width" or (by == "auto" and left is None):
        return ("wider_limb", "narrower_limb")[:: -1 if own.fork.calibres(own.centerline).argmax() else 1]
    if left is None:
        left = int(own.fork.bend(own.centerline) < 0)
        tips = [tube.points[-1] for tube in own.fork.limbs(own.centerline)]
        taken, other = (" ".join(f"{x:.5g}" for x in tips[k]) for k in (left, 1 - left))
        doc.doubt(
            layer,
            f"The fork is too flat to tell its sides: the limb at '{taken}' was taken as the left, not that "
            f"at '{other}'. Give one of them as 'left_limb'.",
        )
    return ("left_limb", "right_limb")[:: -1 if left else 1]
