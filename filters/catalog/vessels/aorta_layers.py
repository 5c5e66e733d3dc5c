"""A layer as an aorta: its inlet, its unit, and the figures of its anatomy."""

import re

from shapefilters.catalog.vessels.vessel_layers import inlet_of, keeping, kept
from shapefilters.core.arrays import Floats, Points
from shapefilters.core.errors import BadInput
from shapefilters.core.transform import transform
from shapefilters.core.units import MILLIMETRES, Unit
from shapefilters.core.vessels.aorta import Aorta, find_aorta
from shapefilters.core.vessels.arch import typical_radius
from shapefilters.core.vessels.centerline import Centerline
from shapefilters.core.vessels.inlet import parse_point, parse_points
from shapefilters.core.vessels.lengths import WIDEST_ARCH
from shapefilters.core.vessels.tracing import trace_centerline
from shapefilters.core.vessels.wall import Wall
from shapefilters.document import Document
from shapefilters.layers import Layer
from shapefilters.registry import Result


def _millimetres(doc: Document, layer: Layer, aorta: Aorta, unit: Unit) -> float:
    """How many millimetres a world unit is."""
    units, width = aorta.units(), 2 * typical_radius(aorta.centerline.trunk)
    if unit != "auto":
        factor = layer.millimetres_if(unit)
        if "mm" not in aorta.scaled(factor).units():
            doc.doubt(layer, f"In {unit}, this aorta is {width * factor:.3g} mm wide. Check the unit.")
        return factor
    if not units and aorta.missing:
        raise BadInput("The aorta's arch or a limb is missing. Check that the image covers it.")
    if not units:
        raise BadInput(
            f"The vessel is {width:.3g} wide and its arch spans {aorta.size:.3g}, which fits no human aorta "
            "in mm, cm or m. If it is one, set 'unit'."
        )
    if len(units) > 1:
        readings = " or ".join(f"{width * MILLIMETRES[name]:.3g} mm in {name}" for name in units)
        doc.doubt(layer, f"Size does not tell the unit: the aorta's width is {readings}. Set 'unit'.")
    return MILLIMETRES[units[0]]


def _branches_of(layer: Layer) -> int | Points | None:
    """The arch branches as the user's table gives them: their number, or a point on each."""
    if not (text := layer.metadata.get("branches", "").strip()):
        return None
    if count := re.fullmatch(r"(\d)([.,]0*)?", text):
        return int(count[1])
    if not len(points := parse_points(text)):
        raise BadInput(
            f"'branches' must be their number, or a point on each as 'x y z; x y z; …', not '{text}'."
        )
    return transform(layer.matrix, points)


def given_cut(layer: Layer, column: str) -> float | None:
    """The position on the trunk of an `identified` layer at which the user's table puts a cut."""
    if not (text := layer.metadata.get(column, "").strip()):
        return None
    trunk = aorta_of(layer).centerline.trunk
    (position,), (gap,) = trunk.project(transform(layer.matrix, parse_point(text, f"'{column}'"))[None])
    if gap > trunk.radius_at(position):
        raise BadInput(f"The point in '{column}' lies {gap:.0f} mm from the aorta. Check its unit and axes.")
    return float(position)


def _written(layer: Layer, point: Floats) -> str:
    """A point of the world as a user would copy it into the table."""
    return " ".join(f"{x:.5g}" for x in layer.to_local(point[None])[0])


def _found(doc: Document, layer: Layer, inlet: str) -> Aorta:
    wall = Wall.of(layer.world)
    centerline = kept(layer, Centerline) or trace_centerline(wall)
    aorta = find_aorta(
        wall, centerline, inlet_of(layer, inlet), _branches_of(layer), lps=bool(layer.frame.space)
    )
    if aorta.missing == "arch":
        place = _written(layer, aorta.centerline.trunk.point_at(aorta.apex))
        doc.doubt(
            layer,
            f"The arch may be missing: the bend at '{place}' is more like a kink of the descending aorta. "
            "If it is the arch, 'include' lets the case in.",
        )
    elif limb := aorta.missing:
        which = f"The {limb} aorta" if aorta.clear_inlet else f"A limb, probably the {limb} aorta,"
        doc.doubt(
            layer,
            f"{which} is missing: the wall stops at the arch. Check that the image covers it, and segment "
            f"more of its {limb} part.",
        )
    elif not aorta.clear_inlet:
        start, end = (_written(layer, point) for point in aorta.centerline.trunk.points[[0, -1]])
        doc.doubt(
            layer,
            f"It is not clear which end is the ascending aorta: '{start}' was taken as the inlet, not "
            f"'{end}'. Give one of them as 'inlet'.",
        )
    return aorta


def identified(doc: Document, layer: Layer, unit: Unit = "auto", inlet: str = "") -> Layer:
    """The layer with world coordinates in millimetres, and with its `Aorta`."""
    known = kept(layer, Aorta)
    aorta = known if known and not inlet else _found(doc, layer, inlet)
    stated = unit == "auto" and layer.frame.unit in MILLIMETRES
    factor = layer.millimetres_if(layer.frame.unit) if stated else None
    # An image's header can be wrong: SimVascular writes centimetres, and its formats say millimetres.
    if factor is None or not (known or "mm" in aorta.scaled(factor).units()):
        factor = _millimetres(doc, layer, aorta, unit)
    aorta = aorta.within(WIDEST_ARCH / factor)
    return keeping(layer, aorta, aorta.centerline, aorta.course).in_millimetres(factor)


def aorta_of(layer: Layer) -> Aorta:
    """The aorta of an `identified` layer, in millimetres."""
    return layer.side[Aorta].transformed(layer.matrix)


def anatomy_of(layer: Layer) -> Result:
    aorta = aorta_of(layer)
    names = ("descending", *aorta.branch_names)
    return {
        "unit": layer.frame.unit,
        "arch_branches": len(aorta.branches),
        "arch_variant": aorta.branching,
        "arch_size": aorta.size,
        "handedness": aorta.handedness,
        **{f"raw_length_{name}": length for name, length in zip(names, aorta.raw_lengths, strict=True)},
    }
