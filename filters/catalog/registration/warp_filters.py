"""Filters that apply a finished fit to other things: a mesh, landmarks, or a painted region."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from shapefilters.catalog.alignment.pairing import picked_on
from shapefilters.catalog.gpsa.specimens import PROTOTYPE_NAME
from shapefilters.catalog.registration.fits import TEMPLATE_NAME
from shapefilters.core.arrays import Floats, Mask, Points
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.search import Tree
from shapefilters.core.search.transfer import transferred
from shapefilters.core.transform import is_reflection, transform
from shapefilters.core.units import MILLIMETRES
from shapefilters.core.warp import SurfaceWarp
from shapefilters.document import Document, MeshId
from shapefilters.io.landmarks import write_landmarks
from shapefilters.io.meshes import read_mesh
from shapefilters.layers import Layer
from shapefilters.parameters import Auto, InputFile, OutputFile
from shapefilters.registry import Result, register

_FAR = 1.0  # In RMS radii of the fitted surface. It says little of what lies farther off.
_SAME_VERTEX = 0.2  # In edges: a cut-out piece is saved in single precision.
_LIES_ON = 0.5  # A layer lies on the painted one if this share of it is near.


@dataclass(frozen=True)
class Undeformed:
    """Side data of a layer that was registered: its vertices before, in its own coordinates."""

    vertices: Points


def _corresponds(first: Layer, second: Layer) -> bool:
    """A mirrored case has the same faces, turned over."""
    a, b = first.mesh, second.mesh
    alike = np.array_equal(a.faces, b.faces) or np.array_equal(a.faces, b.faces[:, ::-1])
    return alike and len(a.vertices) == len(b.vertices)


def _built(doc: Document) -> MeshId | None:
    """The template or prototype that was built last."""
    found = [doc.last_named(name) for name in (TEMPLATE_NAME, PROTOTYPE_NAME)]
    return max((mesh_id for mesh_id in found if mesh_id is not None), default=None)


def _ends(doc: Document, startmesh: MeshId | Auto, fittedmesh: MeshId, inverse: bool) -> tuple[Layer, Layer]:
    """The layers that a warp leads from and to."""
    fitted = doc[fittedmesh]
    if startmesh != "auto":
        start = doc[startmesh]
    elif before := fitted.find(Undeformed):
        start = fitted.with_mesh(fitted.mesh.with_vertices(before.vertices))
    elif (built := _built(doc)) is not None and built != fittedmesh:
        start = doc[built]
    else:
        raise BadInput(
            f"'{fitted.name}' was not registered here. Give what it was deformed from as 'startmesh'."
        )
    if not _corresponds(start, fitted):
        raise BadInput(f"'{fitted.name}' is no fit of '{start.name}': they have different vertices or faces.")
    if not np.isfinite(start.mesh.vertices + fitted.mesh.vertices).all():
        raise BadInput(f"'{start.name}' or '{fitted.name}' has coordinates that are not finite.")
    return (fitted, start) if inverse else (start, fitted)


def _reach(doc: Document, layer: Layer, start: Layer, distances: Floats) -> Result:
    if np.nanmedian(distances) > _FAR * start.world.radius:
        doc.doubt(
            layer,
            f"It lies far from '{start.name}', where the warp is a guess. Check their frames and units.",
        )
    return {"largest_distance": float(np.nanmax(distances))}


@register("Warp Mesh by a Fit")
def compute_coord_by_fitted_warp(
    doc: Document,
    *,
    movingmesh: MeshId = MeshId(2),
    fittedmesh: MeshId = MeshId(0),
    startmesh: MeshId | Auto = "auto",
    inverse: bool = False,
) -> Result:
    """Deform another mesh, cloud or polyline, with its landmarks, as a registration deformed its surface.

    What lies on that surface follows it exactly, and what lies off it follows a thin-plate spline.

    Args:
        movingmesh: The layer to deform. It must lie in place beside the start, as the viewer shows them.
        fittedmesh: A registered source, or a case's layer that has the template's or prototype's faces.
        startmesh: What that was deformed from. `auto` takes a registered source as it was before, or else
            the template or prototype that was built last.
        inverse: Warp the other way, from the fit back to the start.

    Returns:
        `largest_distance` of the layer from the surface that guides it.
    """
    start, fitted = _ends(doc, startmesh, fittedmesh, inverse)
    layer, warp = doc[movingmesh], SurfaceWarp(start.world, fitted.world.vertices)
    vertices, distances = warp(layer.world.vertices)
    moved = layer.with_mesh(layer.mesh.with_vertices(layer.to_local(vertices)))
    if is_reflection(warp.spline.matrix):
        moved = replace(moved, mesh=moved.mesh.flipped())
    if layer.landmarks is not None:
        moved = replace(moved, landmarks=layer.to_local(warp(transform(layer.matrix, layer.landmarks))[0]))
    doc[movingmesh] = moved
    return _reach(doc, layer, start, distances)


@register("Warp Landmarks by a Fit")
def save_landmarks_by_fitted_warp(
    doc: Document,
    *,
    landmarks: InputFile = InputFile(""),
    fittedmesh: MeshId = MeshId(0),
    startmesh: MeshId | Auto = "auto",
    inverse: bool = False,
    landmarkfile: OutputFile = OutputFile("warped.csv"),
) -> Result:
    """Move the points of a file, on a surface or off it, as a registration deformed that surface.

    Args:
        landmarks: A file of one specimen's points, in the start's own coordinates.
        fittedmesh: A registered source, or a case's layer that has the template's or prototype's faces.
        startmesh: What that was deformed from. `auto` takes a registered source as it was before, or else
            the template or prototype that was built last.
        inverse: Warp the other way. The points are then in the fit's own coordinates.
        landmarkfile: The landmark file to write. Empty for none.

    Returns:
        `points`, in the own coordinates of the layer that they were warped to, and their `largest_distance`
        from the surface that guides them.
    """
    start, fitted = _ends(doc, startmesh, fittedmesh, inverse)
    if not landmarks or (given := picked_on(start, landmarks)) is None:
        raise BadInput("Give the file of the points to warp as 'landmarks'.")
    moved, distances = SurfaceWarp(start.world, fitted.world.vertices)(transform(start.matrix, given.points))
    warped = replace(
        given, points=fitted.to_local(moved), specimen=fitted.case or fitted.name, space=fitted.frame.space
    )
    if landmarkfile:
        write_landmarks(doc.folder / Path(landmarkfile), [warped])
    return {"points": warped.points, **_reach(doc, fitted, start, distances)}


def _cut_out(painted: Layer, file: str) -> Mask:
    """The vertices that are left in a piece of a layer, which was saved with its matrix applied or not."""
    piece = read_mesh(file)
    points = piece.vertices[np.unique(piece.faces)] if len(piece.faces) else piece.vertices
    for mesh in (painted.world, painted.mesh):
        nearest = Tree(mesh.vertices).nearest(points)
        if nearest.distance.max() < _SAME_VERTEX * mesh.even_edge(len(mesh.vertices)):
            return np.bincount(nearest.index, minlength=len(mesh.vertices)) > 0
    raise BadInput(
        f"{file} is no piece of '{painted.name}'. Delete the rest of that mesh, and do not move it."
    )


def _seen_from(region: Mask, source: Mesh, points: Points) -> Mask | None:
    """The region at the points of another surface, unless that lies elsewhere."""
    values = transferred({"": region.astype(float)}, source, points)[""]
    return values == 1 if np.isfinite(values).mean() > _LIES_ON else None


def _with_region(layer: Layer, region: Mask, name: str) -> Layer:
    scalars = {**layer.scalars, name: region.astype(float)}
    return replace(layer, selection=region if region.any() else None, scalars=scalars)


def _figures(layer: Layer, region: Mask, name: str) -> dict[str, float]:
    """Of the case at its own size, even if the cohort's sizes were made equal."""
    factor = MILLIMETRES.get(layer.frame.unit, 1.0) if layer.frame.world_unit else 1.0
    areas = layer.mesh.vertex_areas * factor**2 if layer.frame.resized else layer.world.vertex_areas
    figures = {f"{name}_area": float(areas @ region), f"{name}_share": float(areas @ region / areas.sum())}
    if "observed" in layer.scalars and region.any():
        figures[f"{name}_observed"] = float((areas * region) @ layer.scalars["observed"] / (areas @ region))
    return figures


@register("Carry Painted Region", cohort=True)
def compute_selection_by_correspondence(
    doc: Document,
    *,
    paintedmesh: MeshId | Auto = "auto",
    region: InputFile = InputFile(""),
    regionname: str = "region",
) -> Result:
    """Select on every visible case the region that was selected once, on the template or the prototype.

    A case that has the painted layer's faces gets the same vertices, and passes the region on to its
    hidden scan. Any other must lie on the painted layer, as a reference does on a registered source.

    Args:
        paintedmesh: The layer that has the region. `auto` takes the template or prototype that was built
            last if that has it, and else the only layer with a selection.
        region: A mesh file of the region alone, cut out of the painted layer, in place of a selection.
        regionname: The name of the value per vertex that is 1 in the region, and of the figures.

    Returns:
        For each case: `region_area`; `region_share`, of its whole area; and `region_observed`, the share of
        the region that its scan shows.
    """
    if not regionname.isidentifier() or regionname == "observed":
        raise BadInput(f"'regionname' must be one word of its own, such as 'condyle', not {regionname!r}.")
    if paintedmesh == "auto":
        built = _built(doc)
        is_built = built is not None and (region or doc[built].selection is not None)
        found = [built] if is_built else [i for i in doc.ids if doc[i].selection is not None]
        if len(found) != 1 or found[0] is None:
            raise BadInput("Select the region on one layer, or give that layer as 'paintedmesh'.")
        paintedmesh = found[0]
    painted = doc[paintedmesh]
    if (chosen := _cut_out(painted, region) if region else painted.selection) is None:
        raise BadInput(f"Nothing is selected on '{painted.name}'. Select the region, or give a file of it.")
    for mesh_id, layer in doc.cohort(at_least=1).items():
        own = (
            chosen
            if _corresponds(painted, layer)
            else _seen_from(chosen, painted.world, layer.world.vertices)
        )
        if own is None:
            raise BadInput(f"'{layer.name}' is no fit of '{painted.name}'. Register it first, or hide it.")
        doc[mesh_id] = _with_region(layer, own, regionname)
        doc.note(layer, **_figures(layer, own, regionname))
        for i in (i for i in doc.ids if doc[i].case == layer.case and not doc[i].visible):
            if (seen := _seen_from(own, layer.mesh, doc[i].mesh.vertices)) is not None:
                doc[i] = _with_region(doc[i], seen, regionname)
    return {}
