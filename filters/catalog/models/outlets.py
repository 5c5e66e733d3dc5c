"""The names of a vessel's open ends: those of the template that was laid on it, or else by its anatomy."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from shapefilters.catalog.models.corresponded import run_rows
from shapefilters.catalog.registration.fits import world_ends
from shapefilters.catalog.vessels.aorta_layers import aorta_of, identified
from shapefilters.core.arrays import Indices
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.mesh.holes import close_holes, rim_centre
from shapefilters.core.mesh.topology import NON_MANIFOLD
from shapefilters.core.registration.rims import describe_rim
from shapefilters.core.units import MILLIMETRES, Unit
from shapefilters.core.vessels.openings import Opening, named_rims
from shapefilters.document import Document
from shapefilters.io.models import Study, read_model
from shapefilters.io.text import file_name_for
from shapefilters.layers import Layer

Template = tuple[Mesh, NamedEnds]


def _templates_of(study: Study | None) -> list[Template]:
    return [(study.model.mesh(), ends)] if study and (ends := study.ends_on(study.model.mean)) else []


def _of_run(folder: Path) -> tuple[list[Template], dict[str, str]]:
    """The template of the run that has this as its `registered/`, and the unit of each file by its stem."""
    if folder.name != "registered" or not (model := folder.parent / "model.h5").is_file():
        return [], {}
    units = {file_name_for(name): row.get("unit", "") for name, row in run_rows(folder.parent).items()}
    return _templates_of(read_model(model)), units


class Namer:
    """Gives layers their ends. A registered wall's branches may be too short for anatomy to tell them."""

    def __init__(self, doc: Document) -> None:
        self.doc, self.of_run = doc, cache(_of_run)
        own = [(x.mesh, x.side[NamedEnds]) for x in doc.layers.values() if not x.case and NamedEnds in x.side]
        self.templates = own + _templates_of(doc.side.get(Study))

    def _by_template(self, layer: Layer) -> Layer:
        path = (layer.path or Path("_")).absolute()
        templates, units = self.of_run(path.parent)
        for mesh, ends in (*templates, *self.templates):
            if np.array_equal(mesh.faces, layer.mesh.faces):
                rims = named_rims(mesh, ends)
                centres = np.array([rim_centre(layer.mesh, rim) for rim in rims.values()])
                if not layer.frame.unit and (unit := units.get(path.stem, "")) in MILLIMETRES:
                    layer = layer.in_millimetres(layer.millimetres_if(unit))
                return layer.with_side(NamedEnds(tuple(rims), centres))
        return layer

    def __call__(self, layer: Layer, unit: Unit) -> tuple[Layer, NamedEnds | None]:
        """The layer in millimetres, and its ends in the world if they are known or it is an aorta."""
        if unit != "auto":
            layer = layer.in_millimetres(layer.millimetres_if(unit))
        layer = layer if layer.find(NamedEnds) else self._by_template(layer)
        if not layer.find(NamedEnds) or not layer.frame.world_unit:
            with suppress(BadInput):
                aorta = aorta_of(layer := identified(self.doc, layer, unit))
                tubes = [aorta.centerline.trunk, *(aorta.centerline.vessels[i].tube for i in aorta.branches)]
                centres = np.array([tubes[0].points[0], *(tube.points[-1] for tube in tubes)])
                return layer, world_ends(layer) or NamedEnds(
                    ("inlet", "descending", *aorta.branch_names), centres
                )
        if not layer.frame.world_unit:
            raise BadInput("Its unit is not known, since it is no aorta. Set 'inputunit'.")
        return layer, world_ends(layer)


def wall_and_rims(doc: Document, layer: Layer, ends: NamedEnds | None) -> tuple[Mesh, dict[str, Indices]]:
    """The wall facing outward with its holes closed, and its open ends by name."""
    wall = layer.mesh.with_vertices(layer.world.vertices)
    if (wall.twins == NON_MANIFOLD).any() or len(np.unique(wall.components[wall.faces[:, 0]])) != 1:
        raise BadInput("It is not one clean surface. Repair it first.")
    wall = wall if close_holes(wall, wall.rims).volume > 0 else wall.flipped()
    rims = named_rims(wall, ends) if ends else {}
    others = [rim for rim in wall.rims if not any(rim is named for named in rims.values())]
    holes = [rim for rim in others if not describe_rim(wall, rim).is_end]
    others = sorted((rim for rim in others if not any(rim is hole for hole in holes)), key=np.min)
    if len(rims) + len(others) < 2:
        raise BadInput("A flow needs two open ends, and it has fewer. Clip it first.")
    if "inlet" not in rims and others:
        widest = np.argmax([Opening.of(wall.vertices[rim]).area for rim in others])
        rims = {"inlet": others.pop(widest), **rims}
        doc.doubt(layer, "Its anatomy does not tell the inlet, so the widest opening was taken. Check that.")
    if holes:
        doc.doubt(layer, f"{len(holes)} holes in its wall were closed. Check that none is an outlet.")
    return close_holes(wall, holes), rims | {f"outlet_{k}": rim for k, rim in enumerate(others, 1)}
