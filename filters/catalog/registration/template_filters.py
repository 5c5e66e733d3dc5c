"""Filters that align a cohort, and find its template."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import numpy as np

from shapefilters.catalog.registration.fits import (
    TEMPLATE_NAME,
    settings_for,
    surface_of,
    with_published_parameters,
)
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh.remesh import MOST_VERTICES
from shapefilters.core.mesh.repair import repair
from shapefilters.core.registration import PreparedMesh
from shapefilters.core.registration.cohort import (
    Outline,
    ends_named_after,
    mean_template,
    most_typical_first,
    representatives,
)
from shapefilters.core.registration.pairing import pair_up, rigid_part
from shapefilters.core.transform import resizing
from shapefilters.core.units import to_unit_of
from shapefilters.document import Document, MeshId
from shapefilters.io.meshes import read_mesh
from shapefilters.layers import Layer
from shapefilters.parameters import Auto, Count, InputFile, Method, Positive, Range
from shapefilters.registry import Result, register

_KEPT = 64  # So many cases stay prepared, at about 10 MB each. The others are prepared when needed.
_SETTLED, _SETTLED_IN_RADII = 0.1, 0.003  # The paper's 0.1 mm, and less for a shape that is not in mm.
_POWERS_OF_TEN = [10.0**power for power in range(-6, 7)]
_TYPICAL = 9  # So many of the most typical cases give the cohort's size, and the names of its ends.


class _Case:
    """Gives a layer's surface. One that is kept in memory does not travel to other machines."""

    def __init__(self, layer: Layer, keep: bool = False) -> None:
        self.layer, self.keep = layer, keep
        self.kept: PreparedMesh | None = None

    def __call__(self) -> PreparedMesh:
        surface = self.kept or surface_of(self.layer)
        self.kept = surface if self.keep else None
        return surface

    def __reduce__(self) -> tuple:
        return _Case, (self.layer,)


Cases = dict[MeshId, _Case]


def _cases(doc: Document, without: MeshId | Auto) -> tuple[Cases, list[Outline]]:
    """What gives each case's surface, and its outline, the most typical first. Non-surfaces fail."""
    layers = doc.cohort(without=None if without == "auto" else without, at_least=1)
    cases = {mesh_id: _Case(layer, place < _KEPT) for place, (mesh_id, layer) in enumerate(layers.items())}

    def outline(mesh_id: MeshId) -> Outline | None:
        try:
            return layers[mesh_id].find(Outline) or Outline.of(cases[mesh_id]())
        except BadInput as error:
            doc.fail(layers[mesh_id], str(error))
            return None

    outlines = {i: found for i, found in zip(cases, doc.map(outline, cases), strict=True) if found}
    if not outlines:
        raise BadInput("None of the visible layers is a surface.")
    ids = list(outlines)
    order = [ids[k] for k in most_typical_first(list(outlines.values()))]
    return {i: cases[i] for i in order}, [outlines[i] for i in order]


@register("Align Cohort Rigidly", cohort=True, methods="The surfaces were aligned rigidly.", paper="aorta")
def compute_matrix_by_cohort_alignment(doc: Document, *, referencemesh: MeshId | Auto = "auto") -> Result:
    """Move the visible layers onto one, by their open ends or else by ICP, without changing their size.

    Only matrices change.

    Args:
        referencemesh: The layer that stays. `auto` takes the case of the most typical shape.

    Returns:
        `aligned_to`, the name of that layer.
    """
    cases, outlines = _cases(doc, referencemesh)
    layer = doc[next(iter(cases)) if referencemesh == "auto" else referencemesh]
    reference, others = surface_of(layer).ready(), [i for i in cases if doc[i] is not layer]

    def aligned(mesh_id: MeshId) -> Layer:
        case = cases[mesh_id]()
        try:
            return doc[mesh_id].moved(rigid_part(pair_up(case, reference).matrix, case.mesh.centroid))
        except BadInput as error:
            doc.fail(doc[mesh_id], str(error))
            return doc[mesh_id]

    for mesh_id, moved in zip(others, doc.map(aligned, others), strict=True):
        doc[mesh_id] = moved
    for mesh_id, outline in zip(
        cases, outlines, strict=True
    ):  # They spare the template a look at every case.
        doc[mesh_id] = doc[mesh_id].with_side(outline)
    return {"aligned_to": layer.case or layer.name}


def _adopted(layer: Layer, cases: Cases) -> Layer:
    """A user's template, clean, in the cohort's unit, and with the cohort's names for its ends."""
    typical = [case() for case in list(cases.values())[:_TYPICAL]]
    usual = float(np.median([case.mesh.radius for case in typical]))
    layer = layer.moved(resizing(to_unit_of(surface_of(layer).mesh.radius, usual, _POWERS_OF_TEN, 10)))
    surface = surface_of(layer)
    ends = surface.named_ends or ends_named_after(surface, typical)
    return Layer(TEMPLATE_NAME, repair(layer.world)).with_side(*filter(None, [ends]))


@register(
    "Build Template",
    cohort=True,
    hands_on=("templatemesh",),
    methods="{% if template_rounds %}The template was the mean of its own registrations on "
    "{{ template_cases }} surfaces, after {{ template_rounds }} rounds"
    "{% else %}A given template was used{% endif %}.",
    paper="aorta",
)
@with_published_parameters
def generate_cohort_template(
    doc: Document,
    *,
    givenmesh: MeshId | Auto = "auto",
    templatefile: InputFile = InputFile(""),
    templatevertices: Annotated[int, Range(100, MOST_VERTICES)] = 20_000,
    tolerance: Positive | Auto = "auto",
    maxrounds: Count = 8,
    method: Method = "default",
    device: str = "auto",
    **published: Any,
) -> Result:
    """Add a template for the visible layers: their mean shape, or one that you give.

    It starts as the most typical case, is registered on the cases, and becomes the mean of the results, until
    it settles. Each has the same say whatever its size, and one that fits badly has none. The default method
    takes twelve cases, from typical to unusual ones; the published method takes all.

    Args:
        givenmesh: A layer to take as the template, with its own vertices. `auto` for none.
        templatefile: Or a mesh file, in any pose and unit. Empty for none.
        templatevertices: The number of vertices of a template that is built.
        tolerance: It has settled when its surface moves less on average. `auto` is 0.1, the paper's
            value in mm, or 0.3% of its RMS radius if that is less.
        maxrounds: The most rounds of registration. A note says if it has not settled by then.
        method: The method of registration.
        device: `cpu`, a torch device such as `cuda`, or `auto` for a GPU where that is faster.

    Returns:
        `templatemesh`, its id; `template_rounds`; `template_moves`, its mean movement in each round;
        `template_cases`, the number of cases in the mean; `device`, the one that was used; and `notes`.
    """
    if templatefile and givenmesh != "auto":
        raise BadInput("Give the template as 'givenmesh' or as 'templatefile', not both.")
    settings, (cases, outlines) = settings_for(method, published), _cases(doc, givenmesh)
    notes = []
    if templatefile or givenmesh != "auto":
        given = Layer(templatefile, read_mesh(templatefile)) if givenmesh == "auto" else doc[givenmesh]
        layer, moves, used, device = _adopted(given, cases), [], 0, "cpu"
        if givenmesh != "auto":
            doc[givenmesh] = replace(given, visible=False)
    else:
        sample = list(cases.values())
        if method == "default":
            sample = [_Case(sample[k].layer, keep=True) for k in representatives(outlines)]
        if tolerance == "auto":
            radius = np.median(doc.map(lambda case: case().mesh.radius, sample[:_KEPT]))
            tolerance = min(_SETTLED, _SETTLED_IN_RADII * float(radius))
        mean = mean_template(
            sample,
            settings,
            vertex_count=templatevertices,
            tolerance=tolerance,
            most_rounds=maxrounds,
            device=device,
            map=partial(doc.map, task="Registering for the template", portable=True),
        )
        layer = Layer(TEMPLATE_NAME, mean.mesh).with_side(*filter(None, [mean.ends]))
        moves, used, device = mean.moves, mean.used, mean.device
        if moves[-1] >= tolerance:
            notes.append(f"The template had not settled: it last moved {moves[-1]:.2g}. Raise 'maxrounds'.")
    return {
        "templatemesh": doc.add(layer),
        "template_rounds": len(moves),
        "template_moves": np.array(moves),
        "template_cases": used,
        "device": device,
        "notes": notes,
    }
