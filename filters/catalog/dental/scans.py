"""A layer as a dental scan: its unit, its anatomical frame, and the part of it that is measured."""

from dataclasses import dataclass

import numpy as np

from shapefilters.catalog.alignment.pairing import selected_part
from shapefilters.core.arrays import Matrix
from shapefilters.core.dental.cast import prepare_cast
from shapefilters.core.errors import BadInput, about
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.repair import drop_debris, manifold
from shapefilters.core.mesh.shells import drop_far_islands, drop_inner_shells
from shapefilters.core.transform import resizing
from shapefilters.core.units import MILLIMETRES, Gauge, Unit, plausible_units
from shapefilters.layers import Layer

_RADII = 12.0, 100.0  # RMS radii in mm, from a toddler's bare arch to a cast scanned with its table.
_SPECKS = 0.003  # Smaller pieces, as a share of the largest, are no teeth, but would curve like them.
_CRUMBS = 0.01  # Pieces below this share of the arch are what cutting has left of a base.


@dataclass(frozen=True)
class Prepared:
    """Marks a layer that holds anatomy alone, and that this matrix takes to its anatomical frame."""

    matrix: Matrix


@dataclass(frozen=True)
class Scan:
    """Both meshes are in the anatomical frame, in millimetres."""

    frame: Matrix  # From world coordinates.
    arch: Mesh  # Without base or skirt.
    measured: Mesh  # The user's selection, or else the arch.
    unit: str  # Of the layer's own coordinates.
    removed: float  # The share of the area that was base or skirt.


def _millimetres(radius: float, layer: Layer, unit: Unit) -> float:
    """The millimetres in one world unit, from a layer's RMS radius in the world."""
    units = plausible_units(Gauge(radius, *_RADII))
    if not units:
        raise BadInput(
            f"Its RMS radius of {radius:.3g} fits no dental arch in mm, cm or m. Scale it to one of them."
        )
    factor = MILLIMETRES[units[0]]
    if unit != "auto" and not np.isclose(layer.millimetres_if(unit), factor):
        own = layer.in_millimetres(factor).frame.unit
        raise BadInput(f"It has the size of a dental arch in {own}, and not in {unit}. Check 'unit'.")
    return factor


def _scan(layer: Layer, unit: Unit) -> Scan:
    if not len(layer.mesh.faces):
        raise BadInput("It is a point cloud. Reconstruct its surface first.")
    prepared = layer.find(Prepared)
    if prepared and np.array_equal(prepared.matrix, layer.matrix):
        return Scan(np.eye(4), layer.world, selected_part(layer), layer.frame.unit, 0.0)
    whole = drop_inner_shells(drop_far_islands(drop_debris(manifold(layer.world), _SPECKS)))
    factor = _millimetres(whole.radius, layer, unit)
    name = layer.in_millimetres(factor).frame.unit
    to_millimetres = resizing(factor)
    cast = prepare_cast(whole.transformed(to_millimetres))
    frame = cast.frame @ to_millimetres

    def placed(mesh: Mesh) -> Mesh:
        mesh = mesh.transformed(frame)
        return mesh.flipped() if mesh.face_areas @ mesh.face_normals[:, 2] < 0 else mesh

    arch = placed(whole if cast.anatomy.all() else drop_debris(whole.submesh(cast.anatomy)[0], _CRUMBS))
    measured = arch if layer.selection is None else placed(manifold(selected_part(layer)))
    return Scan(frame, arch, measured, name, float(whole.face_areas @ ~cast.anatomy / whole.area))


def scan_of(layer: Layer, unit: Unit) -> Scan:
    """Prepare a layer, unless that has been done."""
    with about(f"'{layer.name}'"):
        return _scan(layer, unit)
