"""The filter that lays a GPSA prototype on every specimen."""

from dataclasses import replace

from shapefilters.catalog.gpsa.specimens import (
    PROTOTYPE_NAME,
    PrototypeFit,
    fingerprint,
    specimens_of,
    superimposed,
)
from shapefilters.catalog.landmarks.picked import HeldOut
from shapefilters.catalog.models.corresponded import Size
from shapefilters.core.backends.batches import Batched, Job
from shapefilters.core.errors import BadInput
from shapefilters.core.gpsa.fit import Fit
from shapefilters.core.gpsa.fitter import PrototypeFitter
from shapefilters.core.gpsa.published import fit_as_published
from shapefilters.core.gpsa.specimen import Specimen
from shapefilters.core.gpsa.update import device_for
from shapefilters.core.procrustes.generalised import fit_to_mean
from shapefilters.core.transform import transform
from shapefilters.document import Document, MeshId
from shapefilters.layers import Layer
from shapefilters.parameters import Auto, Method
from shapefilters.registry import Result, register


def _last_prototype(doc: Document) -> MeshId:
    if (mesh_id := doc.last_named(PROTOTYPE_NAME)) is None:
        raise BadInput("There is no prototype yet. Make one first, or give its layer as 'prototypemesh'.")
    return mesh_id


def _fitted(
    doc: Document, layers: dict[MeshId, Layer], fitter: PrototypeFitter, *, published: bool, pooled: bool,
    sided: bool, resize: bool,
) -> dict[MeshId, tuple[Specimen, Fit]]:  # fmt: skip
    """The fits to layers in any pose, which are judged as a cohort's are."""
    prototype = fitter.prototype
    specimens = specimens_of(doc, layers, at_least=0, usual_size=prototype.radius)

    def fitted(specimen: Specimen) -> Job[tuple[Specimen, Fit]]:
        verdict, doubts = fitter.judged(specimen, pooled=pooled, sided=sided)
        if published:
            fit = fit_as_published(prototype, specimen, verdict.matrix, remove_size=resize)
        else:
            fit = yield from fitter.fitting((specimen, verdict.matrix, None))
            fit = fit.on(prototype.vertices, fit.vertices, specimen.size, resize)
        return specimen, replace(fit, doubts=doubts + fit.doubts, rival=verdict.rival)

    most = max(len(layer.mesh.vertices) for layer in layers.values())
    job = Batched(fitted, 1) if published else fitter.rule.batched(fitted, most)
    return dict(zip(specimens, doc.map(job, specimens.values(), "Fit the prototype"), strict=True))


@register(
    "Lay GPSA Prototype on Specimens",
    cohort=True,
    takes={"generate_gpsa_prototype": ("prototypemesh", "resize", "pooled", "outside", "sided")},
    methods="The prototype's vertices on each specimen served as corresponding points.",
)
def generate_gpsa_corresponded_meshes(
    doc: Document,
    *,
    prototypemesh: MeshId | Auto = "auto",
    method: Method = "default",
    resize: bool | Auto = "auto",
    pooled: bool | Auto = "auto",
    device: str = "auto",
    outside: bool | Auto = "auto",
    sided: bool | Auto = "auto",
) -> Result:
    """Add the prototype, laid on each visible specimen, as a layer, and hide the specimens.

    The new layers share their faces and are superimposed, ready for a shape model. Their value `observed`
    is 0 at a vertex over a specimen's hole, which maps and tests then leave out. The fits that made the
    prototype are used again. Any other specimen may come in any pose.

    Args:
        prototypemesh: The prototype. Auto takes the last one made.
        method: An elastic fit by default, or the nearest vertices as published.
        resize: Give the new layers the prototype's size. Auto does what the analysis did.
        pooled: Mirror a new specimen of the other side. Auto does so if the run's analysis did.
        device: For the elastic fits: `cpu`, a torch device such as `cuda`, or `auto` for the faster.
        outside: Leave out a new specimen's inner surfaces. Auto does so if the run's analysis did, or if
            only one of specimen and prototype has any.
        sided: Judge a new specimen's side, even if the prototype is nearly symmetric, as a patella is. Auto
            does so if the run's analysis did.

    Returns:
        `mesh_ids`, `device`, and each case's `observed_share` of the prototype's area.
    """
    prototype_id = _last_prototype(doc) if prototypemesh == "auto" else prototypemesh
    prototype, layers = doc[prototype_id].world, doc.cohort(without=prototype_id, at_least=1)
    key, published = fingerprint(doc[prototype_id].mesh, method), method == "published"
    fits = {
        i: fit for i, layer in layers.items() if (fit := layer.find(PrototypeFit)) and fit.prototype == key
    }
    if resize == "auto":
        resize = all(fit.resized for fit in fits.values())
    known = {i: layers[i] for i in fits}
    strangers = {i: layer for i, layer in layers.items() if i not in fits}
    device = device_for(device, method, len(strangers))
    if strangers:
        fitter = PrototypeFitter(prototype, outside=outside is True, device=device)
        found = _fitted(
            doc,
            strangers,
            fitter,
            published=published,
            pooled=pooled is True,
            sided=sided is True,
            resize=resize,
        )
        known |= {i: superimposed(doc, layers[i], *pair, key, resize) for i, pair in found.items()}
    ids = []
    for mesh_id, layer in sorted(known.items()):
        fit, matrix = layer.side[PrototypeFit], layer.matrix
        mesh = prototype.with_vertices(fit.vertices)
        if not published:
            shape = transform(matrix, fit.vertices)
            matrix = fit_to_mean(shape, prototype.vertices, scaling=resize) @ matrix
        scalars, size = {"observed": fit.observed.astype(float)}, Size(fit.size, completed=True)
        new = replace(
            layer.with_mesh(mesh).with_frame(resized=bool(resize) or layer.frame.resized),
            name=f"{layer.name} corresponded",
            matrix=matrix,
            scalars=scalars,
            side={Size: size, **({HeldOut: held} if (held := layer.find(HeldOut)) else {})},
        )
        doc[mesh_id] = replace(layer, visible=False)
        ids.append(doc.add(new))
        doc.note(layer, observed_share=fit.share)
    if doc[prototype_id].case:  # A specimen that served as the prototype would count as a corresponded case.
        doc[prototype_id] = replace(doc[prototype_id], visible=False)
    return {"mesh_ids": ids, "device": device}
