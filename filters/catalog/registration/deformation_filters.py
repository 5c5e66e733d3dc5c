"""Filters that deform one surface onto others."""

from dataclasses import replace
from functools import partial
from typing import Any

from shapefilters.catalog.alignment.pairing import picked_pairs, two_layers
from shapefilters.catalog.registration.fits import (
    TEMPLATE_NAME,
    Whole,
    judged,
    observed_on,
    settings_for,
    surface_of,
    template_of,
    with_published_parameters,
    world_ends,
)
from shapefilters.catalog.registration.warp_filters import Undeformed
from shapefilters.core.arrays import Points
from shapefilters.core.backends.batches import Job
from shapefilters.core.compute import in_background
from shapefilters.core.errors import BadInput
from shapefilters.core.landmarks import Ground, carried, present
from shapefilters.core.mesh import Mesh
from shapefilters.core.registration import Template
from shapefilters.core.registration.steering import are_mirrored, cross_validated, misses, steered
from shapefilters.core.registration.template import ready_for
from shapefilters.document import Document, MeshId
from shapefilters.io.landmarks import landmarks_by_case
from shapefilters.layers import Layer
from shapefilters.parameters import Auto, InputFile, Method
from shapefilters.registry import Result, register


def _with_landmarks(layers: tuple[Layer, Layer], path: str) -> tuple[Layer, ...]:
    """The layers with their landmarks from a file or a folder, if one is given."""
    if not path:
        return layers
    found, marked = landmarks_by_case(path, [layer.name for layer in layers]), []
    for layer in layers:
        if layer.name not in found:
            raise BadInput(f"{path}: no landmarks in it are named after '{layer.name}'.")
        own, ground = found[layer.name].in_space(layer.frame.space), Ground(layer.mesh)
        if present(own.points).any() and not ground.holds(own.points):
            cause = f", since {repair.cause}" if (repair := ground.repair(own.points)) else ""
            raise BadInput(f"{path}: the landmarks of '{layer.name}' lie off its surface{cause}.")
        marked.append(replace(layer, landmarks=own.points, landmark_labels=own.labels))
    return tuple(marked)


@register("Chamfer-Laplacian Registration", paper="aorta")
@with_published_parameters
def compute_coord_by_chamfer_laplacian_registration(
    doc: Document,
    *,
    sourcemesh: MeshId = MeshId(0),
    referencemesh: MeshId = MeshId(1),
    method: Method = "default",
    device: str = "auto",
    align: bool = True,
    landmarks: InputFile = InputFile(""),
    steer: bool = False,
    **published: Any,
) -> Result:
    """Deform the source onto the reference, so that its vertices keep their anatomical meaning.

    The two may be in any pose, and open or closed. Open ends are paired, and each is laid on its
    partner. The source keeps its faces and its matrix.

    Args:
        sourcemesh: The mesh to deform.
        referencemesh: The mesh to lay it on.
        method: `default` is fast, free of scale and avoids folds. `published` is the paper's.
        device: `cpu`, a torch device such as `cuda`, or `auto` for a GPU where that is faster.
        align: Align the source first. Otherwise it starts from where it is.
        landmarks: A file of both meshes' landmarks, or a folder with a file for each, named as the meshes
            are. Empty for the layers' own.
        steer: Let three or more landmarks give the pose, and pull the fit until they meet.

    Returns:
        `mean_distance` and `hausdorff`, from the vertices of each to the other's surface; `root_chamfer`
        and `vertex_hausdorff`, between vertices as in the paper; `folds`; `self_intersections`, in faces;
        `paired_ends`; `loss`, a squared length for each step; and `device`, the one that was used. With
        `landmarks` or `steer`: `landmark_gap`, the mean distance left between them, and `transfer_error`,
        the same in fits that each did not steer.
    """
    source, reference = _with_landmarks(two_layers(doc, sourcemesh, referencemesh), landmarks)
    pairs = picked_pairs((source, reference), ("", ""), "landmarks") if steer or landmarks else None
    settings = settings_for(method, published)
    surface = in_background(lambda: ready_for(surface_of(reference), settings, len(source.mesh.vertices)))
    template, target = template_of(source, settings, device), surface()
    device = template.backend.name
    steering = partial(
        steered, source.world, target, settings=settings, ends=world_ends(source), device=device, align=align
    )
    fit = steering(*pairs) if pairs and steer else template.register(target, align=align)
    figures, doubts = judged(fit, target.mesh, 0)
    if pairs:
        gaps = misses(source.world, fit.vertices, *pairs)
        errors = cross_validated(source.world, steering, *pairs) if steer else gaps
        figures |= {"landmark_gap": float(gaps.mean()), "transfer_error": float(errors.mean())}
    if pairs and are_mirrored(*pairs):
        doubts.insert(0, f"Its landmarks are a mirror image of those of '{reference.name}'. Mirror one mesh.")
    doc.doubt(source, *doubts)
    deformed = source.with_world(source.world.with_vertices(fit.vertices))
    if source.landmarks is not None:
        (points,) = carried(source.landmarks, source.mesh, [deformed.mesh.vertices])
        deformed = replace(deformed, landmarks=points)
    doc[sourcemesh] = deformed.with_side(Undeformed(source.mesh.vertices))
    return {**figures, "device": device}


def _fitted(
    template: Template, allowed_faults: int, layer: Layer
) -> Job[tuple[Points, Result, list[str]] | BadInput]:
    try:
        target = surface_of(layer)
        fit = yield from template.registering(target)
    except BadInput as error:
        return error
    return fit.vertices, *judged(fit, target.mesh, allowed_faults)


@register(
    "Register Cohort",
    cohort=True,
    takes={"generate_cohort_template": ("templatemesh",)},
    methods="The template was laid on each surface by non-rigid registration that minimises the Chamfer "
    "distance, with a term for each open end, by Laplacian-smoothed steps from coarse to fine"
    "{% if method == 'published' %}, with uniform Adam and α = {{ endweight }}"
    "{% else %}, with point-to-plane matches and tangential relaxation{% endif %}.",
    paper="aorta",
)
@with_published_parameters
def generate_registered_cohort(
    doc: Document,
    *,
    templatemesh: MeshId | Auto = "auto",
    method: Method = "default",
    device: str = "auto",
    allowedfaults: Whole = 0,
    **published: Any,
) -> Result:
    """Lay a template on each visible layer, add the results as layers that share its faces, and hide the old.

    A fit with folds, self-intersections, a large distance or doubtful ends is marked for review, and hidden.

    Args:
        templatemesh: The template. `auto` takes the one that was built last.
        method: `default` is fast, free of scale and avoids folds. `published` is the paper's.
        device: `cpu`, a torch device such as `cuda`, or `auto` for a GPU where that is faster.
        allowedfaults: How many folds, and how many self-intersecting faces, pass without review. The
            published method often leaves hundreds.

    Returns:
        `mesh_ids` of the new layers, and `device`, the one that was used. For each case, the figures of
        `compute_coord_by_chamfer_laplacian_registration`.
    """
    if templatemesh == "auto":
        if (built := doc.last_named(TEMPLATE_NAME)) is None:
            raise BadInput("There is no template. Build one first, or give a layer's id as 'templatemesh'.")
        templatemesh = built
    layers = doc.cohort(without=templatemesh, at_least=1)
    template = template_of(doc[templatemesh], settings_for(method, published), device, len(layers))

    largest = max(len(layer.mesh.vertices) for layer in layers.values())
    fitted = template.batched(partial(_fitted, template, allowedfaults), largest)
    added = []
    for (mesh_id, layer), outcome in zip(
        layers.items(), doc.map(fitted, layers.values(), portable=True), strict=True
    ):
        doc[mesh_id] = replace(layer, visible=False)
        if isinstance(outcome, BadInput):
            doc.fail(layer, str(outcome))
            continue
        vertices, figures, doubts = outcome
        registered = layer.with_mesh(Mesh(layer.to_local(vertices), template.mesh.faces))
        registered = replace(registered, scalars={**registered.scalars, **observed_on(layer, vertices)})
        doc.note(layer, **figures)
        doc.doubt(layer, *doubts)
        added.append(
            doc.add(replace(registered, name=f"{layer.case} registered", path=None, visible=not doubts))
        )
    doc[templatemesh] = replace(doc[templatemesh], visible=False)
    return {"mesh_ids": added, "device": template.backend.name}
