"""The filter that lays a GPSA prototype on every specimen."""

from dataclasses import replace

from shapefilters.catalog.gpsa.specimens import (
    PROTOTYPE_NAME,
    PrototypeFit,
    fingerprint,
    specimens_of,
    superimposed,
)
from shapefilters.catalog.models.corresponded import Size
from shapefilters.core.backends.batches import Job
from shapefilters.core.errors import BadInput
from shapefilters.core.gpsa.analysis import onto
from shapefilters.core.gpsa.doubts import LEAST_OBSERVED
from shapefilters.core.gpsa.newcomer import PrototypeFitter
from shapefilters.core.gpsa.update import device_for
from shapefilters.core.transform import resizing
from shapefilters.document import Document, MeshId
from shapefilters.layers import Layer
from shapefilters.parameters import Auto, Method
from shapefilters.registry import Result, register


def _last_prototype(doc: Document) -> MeshId:
    if (mesh_id := doc.last_named(PROTOTYPE_NAME)) is None:
        raise BadInput("There is no prototype yet. Make one first, or give its layer as 'prototypemesh'.")
    return mesh_id


def _fitted(
    doc: Document, layers: dict[MeshId, Layer], fitter: PrototypeFitter, key: str, resize: bool
) -> dict[MeshId, Layer]:
    """Layers in any pose, superimposed and with their fits."""
    specimens = specimens_of(doc, layers, at_least=0, usual_size=fitter.prototype.radius)

    def fitted(mesh_id: MeshId) -> Job[Layer]:
        layer, specimen = layers[mesh_id], specimens[mesh_id]
        fit = yield from fitter.fitting(specimen, remove_size=resize)
        doc.doubt(layer, *fit.doubts)
        return superimposed(doc, layer, specimen, fit.matrix, fit.vertices, fit.observed, key, resize)

    batched = fitter.rule.batched(fitted, max(len(layer.mesh.vertices) for layer in layers.values()))
    return dict(zip(specimens, doc.map(batched, specimens, "Fit the prototype"), strict=True))


@register(
    "Lay GPSA Prototype on Specimens",
    cohort=True,
    takes={"generate_gpsa_prototype": ("prototypemesh", "resize", "pooled")},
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
        fitter = PrototypeFitter(prototype, published=published, pooled=pooled is True, device=device)
        known |= _fitted(doc, strangers, fitter, key, resize)
    ids = []
    for mesh_id, layer in sorted(known.items()):
        fit, matrix = layer.side[PrototypeFit], layer.matrix
        mesh = prototype.with_vertices(fit.vertices)
        if not published:
            # The fit spans the specimen's holes, so its size is not altered by them.
            factor = prototype.radius / mesh.transformed(matrix).radius if resize else 1.0
            matrix = onto(prototype, fit.vertices, fit.observed, resizing(factor) @ matrix)
        scalars = {"observed": fit.observed.astype(float)}
        new = replace(
            layer.with_mesh(mesh).with_frame(resized=bool(resize) or layer.frame.resized),
            name=f"{layer.name} corresponded",
            matrix=matrix,
            scalars=scalars,
            side={Size: Size(fit.size)},
        )
        doc[mesh_id] = replace(layer, visible=False)
        ids.append(doc.add(new))
        doc.note(layer, observed_share=(share := float(prototype.weights @ fit.observed)))
        if share < LEAST_OBSERVED:
            doc.doubt(
                layer, f"Only {share:.0%} of the prototype meets it. Check that it is the same anatomy."
            )
    if doc[prototype_id].case:  # A specimen that served as the prototype would count as a corresponded case.
        doc[prototype_id] = replace(doc[prototype_id], visible=False)
    return {"mesh_ids": ids, "device": device}
