"""The filter that draws how an arch has changed."""

from dataclasses import replace

import numpy as np

from shapefilters.catalog.alignment.icp_filters import axes_layer
from shapefilters.catalog.alignment.pairing import two_layers
from shapefilters.catalog.dental.drawing import FACING, crown_labels, crowns_layer, lines_layer
from shapefilters.catalog.dental.expansion_filters import get_palatal_expansion
from shapefilters.catalog.dental.results import Comparison, placing_of
from shapefilters.catalog.dental.tooth_figures import TEETH, measured_lines
from shapefilters.catalog.mesh.layer_filters import MeshFormat, save_layer
from shapefilters.core.arrays import Matrix
from shapefilters.core.colors import color_limit, diverging
from shapefilters.core.dental.crowns import Crown
from shapefilters.core.dental.measures import length_of
from shapefilters.core.dental.teeth import Tooth
from shapefilters.core.icp.affine import stretches_of
from shapefilters.core.search.signed import signed_distances
from shapefilters.core.transform import transform
from shapefilters.document import Document, MeshId
from shapefilters.layers import Layer
from shapefilters.marks import Marks, marked
from shapefilters.parameters import OutputFile
from shapefilters.registry import Result, register


def _crowns(teeth: list[Tooth], scan: int) -> tuple[list[Crown], list[int]]:
    """The crowns of one scan, and their numbers; 0 where one is not sure."""
    shown = [(crown, tooth.number * tooth.sure) for tooth in teeth if (crown := tooth.crowns[scan])]
    return [crown for crown, _ in shown], [number for _, number in shown]


def _tooth_layers(fit: Comparison) -> dict[str, Layer]:
    """Each scan's crowns and measured lines, on the later scan. Those of the earlier one are hidden."""
    layers = {}
    for index, (visit, scan, motion) in enumerate(
        [("before", fit.before, fit.rigid), ("after", fit.after, np.eye(4))]
    ):
        (crowns, numbers), lines = _crowns(fit.teeth, index), measured_lines(fit.teeth, index)
        drawn = {"crowns": crowns_layer(f"{visit}_crowns", scan.arch, crowns, numbers)} if crowns else {}
        drawn |= {"lines": lines_layer(f"{visit}_lines", lines)} if lines else {}
        for kind, layer in drawn.items():
            layers[f"{visit}_{kind}_id"] = replace(
                layer, mesh=layer.mesh.transformed(motion), visible=index == 1
            )
    return layers


def _marks(teeth: list[Tooth], scan: int, motion: Matrix) -> Marks:
    """One scan's tooth numbers and its widths between crown centres, carried by a motion."""
    measured = measured_lines(teeth, scan)
    lines = {
        f"{name.replace('_', ' ')} {length_of(line):.1f} mm": transform(motion, line)
        for name in TEETH.values()
        if (line := measured.get(f"{name}_width")) is not None
    }
    points = {text: transform(motion, point) for text, point in crown_labels(*_crowns(teeth, scan)).items()}
    return Marks(points=points, lines=lines, facing=FACING)


@register("Palatal Expansion Maps", paper="palate")
def generate_palatal_expansion_maps(
    doc: Document,
    *,
    beforemesh: MeshId = MeshId(0),
    aftermesh: MeshId = MeshId(1),
    folder: OutputFile = OutputFile(""),
    meshformat: MeshFormat = "ply",
) -> Result:
    """Add both casts, superimposed, with the distance between them, their named crowns and measured lines.

    The later cast is red where it stands out of the earlier one, blue where it lies beneath, and grey
    where the earlier scan has no surface. It also holds what the affine map leaves, as `affine_distance`.
    Crowns are coloured by their place, and hold their FDI number as `tooth`. The lines are black between
    crown centres, red between cusps, green at the gum, and blue for the arch's depth and perimeter.
    The fit is that of Palatal Expansion, which is run with its defaults if it has not been.

    Args:
        beforemesh: The earlier scan.
        aftermesh: The later scan.
        folder: If given, the new layers are written there, in the later scan's anatomical frame and in mm.
        meshformat: The format of those files.

    Returns:
        `colorlimit`, the distance in mm that has the full colour, and the layers `before_id`, `stretched_id`,
        `axes_id` for the stretch, and `mesh_id`, which is the later cast. Where there is anything to draw,
        also `before_crowns_id`, `after_crowns_id`, `before_lines_id` and `after_lines_id`.
    """
    layers = two_layers(doc, beforemesh, aftermesh)
    known = layers[1].find(Comparison)
    if not known or not np.array_equal(known.placing, placing_of(*layers)):
        get_palatal_expansion(doc, beforemesh=beforemesh, aftermesh=aftermesh)
    fit: Comparison = doc[aftermesh].side[Comparison]
    after, origin = fit.after.measured, layers[1]
    before, stretched = (fit.before.measured.transformed(matrix) for matrix in (fit.rigid, fit.affine))
    change, left = (signed_distances(after.vertices, mesh) for mesh in (before, stretched))
    sigmas, _, axes = stretches_of(fit.affine)
    limit = color_limit(change)
    scalars = {"signed_distance": change, "affine_distance": left}
    coloured = Layer("after", after, scalars=scalars, colors=diverging(change, limit), case=origin.case)
    added = {
        "before_id": marked(Layer("before", before), _marks(fit.teeth, 0, fit.rigid)),
        "stretched_id": Layer("before_stretched", stretched, visible=False),
        "axes_id": axes_layer("axes", after.centroid, axes, after.radius * sigmas),
        **_tooth_layers(fit),
        "mesh_id": marked(replace(coloured, metadata=origin.metadata), _marks(fit.teeth, 1, np.eye(4))),
    }
    result: Result = {"colorlimit": limit}
    for key, layer in added.items():
        layer = replace(
            layer, name=f"{origin.case or origin.name}_{layer.name}", matrix=np.linalg.inv(fit.after.frame)
        )
        result[key] = doc.add(layer.with_frame(unit="mm", world_unit=origin.frame.world_unit))
        if folder:
            save_layer(doc, layer, layer.name, folder=folder, world=False, meshformat=meshformat)
    return result
