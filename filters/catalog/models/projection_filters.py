"""Filters that hold a new surface against a shape model."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from shapefilters.catalog.mesh.segmentation_filters import READERS, segmented
from shapefilters.catalog.models.corresponded import Size, painted, study_in
from shapefilters.catalog.models.privacy import as_note, without_scores, without_template
from shapefilters.core.arrays import Mask, Matrix, Points, lengths
from shapefilters.core.colors import diverging
from shapefilters.core.errors import BadInput
from shapefilters.core.icp import Surface, align
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.sampling import sample_surface, systematic
from shapefilters.core.procrustes.generalised import fit_to_mean, spread
from shapefilters.core.procrustes.missing import estimated
from shapefilters.core.search.transfer import transferred
from shapefilters.core.statistics.completion import complete
from shapefilters.core.statistics.focal import Focal, focal_map
from shapefilters.core.statistics.quality import unusualness
from shapefilters.core.transform import resizing, transform
from shapefilters.core.units import Gauge, Unit, plausible_units
from shapefilters.document import Document, MeshId
from shapefilters.findings import Findings
from shapefilters.io.models import Study
from shapefilters.layers import Layer
from shapefilters.marks import Marks, marked
from shapefilters.parameters import InputFile, OutputFile
from shapefilters.registry import Result, filters, register
from shapefilters.session.applying import apply_to_case
from shapefilters.session.steps import Step, step_named

_FULL_COLOUR = 10.0  # Standard deviations. The most unusual place of a healthy case has 2 to 5.
_PART_SAMPLES = 1500
_PART_SIZES = (0.17, 1.7)  # A part's radius over the mean's. The span is tenfold, so one unit fits.
_STRANGER = 0.05  # A part that stays this share of the radius from its completion is not of this anatomy.


def _stored_step(stored: Mapping[str, Any], overrides: Mapping[str, str]) -> Step:
    step = replace(step_named(stored["filter"]), values=stored["values"])
    if not step.spec:
        return step
    values = {key: overrides.get(key, value) for key, value in step.spec.check(step.values).items()}
    return replace(
        step, values={k: v for k, v in values.items() if not isinstance(v, OutputFile | InputFile)}
    )


def _corresponded(study: Study, layer: Layer, findings: Findings, **overrides: str) -> Layer:
    """The template laid on a raw case, by the steps that the model's own cases went through."""
    steps = [_stored_step(stored, overrides) for stored in study.steps]
    *before, last = steps or [Step("generate_registered_cohort")]
    doc = Document({0: replace(layer, case=layer.case or layer.name, visible=True)})
    with tempfile.TemporaryDirectory() as scratch:
        doc.folder = Path(scratch)
        doc = apply_to_case(
            doc, [s for s in before if not s.cohort and not s.name.startswith("save_")], findings
        )
        vertices = study.model.mean if study.template is None else study.template
        template = Layer("template", Mesh(vertices, study.model.faces))
        pair = Document({0: doc.current, 1: template.with_side(study.ends) if study.ends else template})
        pair.folder = doc.folder
        slot = next(p.name for p in filters()[last.name].parameters.values() if p.kind is MeshId)
        if not findings.failure:
            apply_to_case(pair, [replace(last, values={**last.values, slot: 1})], findings)
    made = [pair[mesh_id] for mesh_id in pair.changes if mesh_id not in pair.lent and pair[mesh_id].case]
    if findings.failure or not made:
        raise BadInput(findings.reason or "The model's template could not be laid on this surface.")
    return made[-1]


def _superimposed(study: Study, fitted: Layer, observed: Mask | None) -> tuple[Matrix, Points]:
    """The motion of a registered case onto the model's mean, and its vertices there."""
    model, shape = study.model, fitted.world.vertices
    size: Matrix = np.eye(4)
    # A GPSA estimates what a specimen lacks, and takes its size and pose from the whole.
    if sized := fitted.find(Size):
        if observed is not None and 3 < observed.sum() < len(shape):
            modes = (model.basis * np.sqrt(model.variances, dtype=np.float32)).T.reshape(-1, *shape.shape)
            shape = estimated(shape, observed, model.mean, modes, scaling=study.scaled)
        if fitted.frame.resized:
            size = resizing(spread(fitted.world.vertices) / spread(shape))
        observed = None if sized.completed else observed
    scaling = study.scaled and not (sized and fitted.frame.resized)
    matrix = fit_to_mean(transform(size, shape), model.mean, observed=observed, scaling=scaling) @ size
    return matrix, transform(matrix, shape)


def _with_focal(doc: Document, registered: Layer, focal: Focal) -> tuple[Layer, Result]:
    """The registered layer with its map, and the map's figures. The case itself gets the map too."""
    case, place = doc.current, registered.mesh.vertices[focal.worst]
    on_case = transferred({"focal": focal.z}, registered.mesh, case.mesh.vertices)
    others = {name: values for name, values in case.scalars.items() if name != "focal"}
    marks = Marks(points={"most unusual place": place})
    doc.current = marked(replace(case, scalars=on_case | others), marks)
    figures = {"focal_score": abs(float(focal.z[focal.worst])), "focal_p_value": focal.p_value}
    figures["focal_distance"] = float(focal.offsets[focal.worst])
    figures |= {f"focal_{axis}": float(x) for axis, x in zip("xyz", place, strict=True)}
    scalars = {"focal": focal.z, "outward_distance": focal.offsets, **registered.scalars}
    return replace(registered, scalars=scalars, colors=diverging(focal.z, _FULL_COLOUR)), figures


@register("Project on Shape Model")
def generate_projection_on_model(
    doc: Document,
    *,
    model: InputFile = InputFile(""),
    unit: Unit = "auto",
    device: str = "auto",
    label: str = "",
) -> Result:
    """Describe a new raw case by a model: its scores, what the model misses, and how unusual it is.

    The current mesh goes through the steps that the model's cases did, with the same values, and is
    registered to the same template. The model's nearest shape is added over it, coloured by its error,
    and so is the registered template. That has the value `focal`: how far each place stands out of the
    nearest shape, in standard deviations of the model's own cases when each is left out.

    Args:
        model: The model file. Empty for the model last built or loaded.
        unit: The unit of the mesh, if the model is in millimetres.
        device: `cpu`, a torch device such as `cuda`, or `auto` for a GPU where that is faster.
        label: The structures to take, if the case is a label image. Empty for those of the model's cases.

    Returns:
        `mesh_id`; `scores` and, as `pc1`, `pc2`, …, the first ten; `reconstruction_error`, the RMS
        distance between corresponding vertices; `mahalanobis`, its distance from the mean in standard
        deviations; and `p_value`, the chance that a case like the model's own lies as far.
        `registered_mesh_id`; `focal_score`, the largest size of `focal`; `focal_distance` there, which is
        negative inward; that place as `focal_x`, `focal_y` and `focal_z`; and its `focal_p_value`.
    """
    study = study_in(doc, model)
    usual = next((step["values"].get("label", "") for step in study.steps if step["filter"] in READERS), "")
    layer, labels = segmented(doc.current, label, usual=usual)
    if labels:
        doc.current = layer
    findings = Findings(labels)
    fitted = _corresponded(study, layer, findings, unit=unit, device=device)
    observed = fitted.scalars["observed"] > 0.5 if "observed" in fitted.scalars else None
    matrix, shape = _superimposed(study, fitted, observed)
    scores = study.model.project(shape)
    rebuilt = study.model.mesh(scores)
    errors = lengths(rebuilt.vertices - shape)
    distance, p_value = unusualness(study.model, scores, float(((shape - study.model.mean) ** 2).sum()))
    doc.doubt(layer, *findings.doubts)
    added = painted("projection", rebuilt.transformed(np.linalg.inv(matrix @ fitted.matrix)), error=errors)
    added_id = doc.add(replace(added, matrix=layer.matrix), make_current=False)
    registered = Layer(
        "registered",
        fitted.mesh,
        layer.matrix,
        frame=layer.frame,
        scalars=fitted.scalars,
        fields=fitted.fields,
    )
    figures: Result = {}
    if focal := focal_map(study.model, shape, scores, observed):
        registered, figures = _with_focal(doc, registered, focal)
    return {
        **findings.figures,
        "mesh_id": added_id,
        "registered_mesh_id": doc.add(registered, make_current=False),
        **figures,
        "scores": scores,
        **{f"pc{mode}": float(score) for mode, score in enumerate(scores[:10], 1)},
        "reconstruction_error": float(np.sqrt(np.mean(errors**2))),
        "mahalanobis": distance,
        "p_value": p_value,
        **as_note(
            without_scores(study, "there is no p-value, and random shapes stood in for its cases in the map")
            + without_template(study)
        ),
    }


def _to_model_unit(study: Study, layer: Layer, unit: str) -> float:
    if study.unit != "mm":
        return 1.0
    if unit == "auto":
        radius = study.model.mesh().radius
        if not (fitting := plausible_units(Gauge(layer.mesh.radius, *(radius * np.array(_PART_SIZES))))):
            raise BadInput("Its size fits the model in no unit. Set 'unit'.")
        unit = fitting[0]
    return layer.millimetres_if(unit)


@register("Complete from Shape Model")
def generate_completion_from_model(
    doc: Document, *, model: InputFile = InputFile(""), searchpose: bool = True, unit: Unit = "auto"
) -> Result:
    """Add the whole shape that the current mesh, a part, most likely belongs to, with its uncertainty.

    The uncertainty at a vertex is the RMS error there when each of the model's own cases is left out,
    and completed from the same region. The part must lie within what the model covers.

    Args:
        model: The model file. Empty for the model last built or loaded.
        searchpose: Search for where the part belongs. Otherwise it must already lie on the model's mean.
        unit: The unit of the mesh, if the model is in millimetres.

    Returns:
        `mesh_id`, `scores`, `uncertainty` per vertex and `mean_uncertainty`, and `part_distance`, the
        RMS distance of the part from the completed shape. Lengths are in the model's unit.
    """
    study, layer = study_in(doc, model), doc.current
    start, mean = resizing(_to_model_unit(study, layer, unit)), study.model.mesh()
    part = layer.world.transformed(start)
    pose: Matrix = np.eye(4)
    if searchpose:
        fit = align(Surface(part), Surface(mean), model="similarity" if study.scaled else "rigid")
        pose = fit.matrix
        if fit.ambiguous:
            doc.doubt(layer, "The part fits the model about as well in another place. Check the completion.")
    if len(part.faces):
        points = sample_surface(part, _PART_SAMPLES).interpolate(part.vertices)
    else:
        points = part.vertices[systematic(part.weights, _PART_SAMPLES)]
    found = complete(study.model, points, pose, scaling=study.scaled)
    if found.distance > _STRANGER * mean.radius:
        doc.doubt(layer, "The part lies far from every shape of the model, so the completion is a guess.")
    whole = study.model.mesh(found.scores).transformed(np.linalg.inv(found.matrix @ start))
    return {
        "mesh_id": doc.add(painted("completion", whole, uncertainty=found.uncertainty), make_current=False),
        "scores": found.scores,
        "uncertainty": found.uncertainty,
        "mean_uncertainty": float(found.uncertainty.mean()),
        "part_distance": found.distance,
        **as_note(without_scores(study, "random shapes stood in for its cases in the uncertainty")),
    }
