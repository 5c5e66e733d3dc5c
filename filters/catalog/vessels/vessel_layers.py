"""What the vessel filters keep on a layer, and read from it."""

from typing import Any, TypeVar

import numpy as np

from shapefilters.core.arrays import Floats
from shapefilters.core.transform import transform
from shapefilters.core.vessels.aorta import Aorta, Course
from shapefilters.core.vessels.centerline import Centerline
from shapefilters.core.vessels.inlet import parse_point
from shapefilters.core.vessels.profile import Profile
from shapefilters.layers import Layer

Side = TypeVar("Side", Centerline, Aorta, Course, Profile)


def kept(layer: Layer, kind: type[Side]) -> Side | None:
    """A layer's side data, in world coordinates."""
    found = layer.find(kind)
    return found.transformed(layer.matrix) if found else None


def keeping(layer: Layer, *values: Any) -> Layer:
    """The layer with side data that is given in world coordinates."""
    return layer.with_side(*(value.transformed(np.linalg.inv(layer.matrix)) for value in values))


def inlet_of(layer: Layer, inlet: str) -> Floats | None:
    """The point that a parameter, or else the user's table, gives as the inlet, in world coordinates."""
    text = inlet.strip() or layer.metadata.get("inlet", "").strip()
    return transform(layer.matrix, parse_point(text)) if text else None
