"""What the GPSA filters share: layers as specimens, and the prototype's fit that a specimen keeps."""

import hashlib
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import median_high

import numpy as np

from shapefilters.core.arrays import Floats, Mask, Points
from shapefilters.core.compute import thread_map
from shapefilters.core.errors import BadInput
from shapefilters.core.gpsa.fit import Fit
from shapefilters.core.gpsa.specimen import Specimen, placed
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.shells import drop_far_islands
from shapefilters.core.procrustes.metric import Coverage, metric_matrix
from shapefilters.core.transform import is_reflection, transform
from shapefilters.core.units import to_unit_of
from shapefilters.document import Document, MeshId
from shapefilters.layers import Layer
from shapefilters.marks import Marks, marked

PROTOTYPE_NAME = "prototype"
# No cohort spans a thousandfold in size, so such a specimen is in metres among millimetres, or the like.
_THOUSAND, _SPREAD = 1000, 3
_SCRAP_AREA, _FEW = 0.05, 1 / 3  # Of a specimen's largest piece; of a cohort.


@dataclass(frozen=True)
class PrototypeFit:
    """Side data: where a prototype's vertices lie on a specimen."""

    prototype: str  # Its fingerprint.
    vertices: Points
    observed: Mask
    resized: bool  # Whether the analysis removed size.
    size: float  # The specimen's, before that.
    share: float = 1.0  # How much of the prototype's area that was compared is observed.
    compared: Mesh | None = None  # The specimen without its inner surfaces or caps, if any were left out.


def fingerprint(prototype: Mesh, method: str) -> str:
    return f"{method} {hashlib.sha256(prototype.vertices.tobytes()).hexdigest()}"


def superimposed(
    doc: Document, layer: Layer, specimen: Specimen, fit: Fit, prototype: str, resized: bool
) -> Layer:
    """The layer on a prototype, with its `PrototypeFit`. Its figures and doubts are recorded."""
    to_standard = specimen.standardising @ layer.matrix
    to_own = np.linalg.inv(to_standard)
    layer = layer.moved(fit.matrix @ specimen.standardising).with_frame(
        resized=resized or layer.frame.resized
    )
    doc.note(layer, size=fit.size, mirrored=layer.frame.mirrored)
    doc.doubt(layer, *fit.doubts)
    if fit.rival is not None:
        label = "mirrored" if is_reflection(fit.rival) else "the other pose"
        layer = marked(layer, Marks(poses={label: to_own @ fit.rival @ to_standard}))
    part = specimen.compared(fit.outside)
    compared = None if part is specimen.mesh else placed(part, to_own)
    vertices = transform(to_own, fit.vertices)
    return layer.with_side(
        PrototypeFit(prototype, vertices, fit.observed, resized, fit.size, fit.share, compared)
    )


def metric_between(doc: Document, layers: Sequence[Layer], *, published: bool) -> Floats:
    """The (N, N) surface metric of layers as they lie. After a GPSA, only what both show is compared."""
    fits = [layer.find(PrototypeFit) for layer in layers]
    if published or len({fit and fit.prototype for fit in fits}) > 1:
        fits = [None] * len(layers)
    shapes, coverages = [], []
    for layer, fit in zip(layers, fits, strict=True):
        shapes.append(((fit and fit.compared) or layer.mesh).transformed(layer.matrix))
        coverages.append(Coverage(transform(layer.matrix, fit.vertices), fit.observed) if fit else None)
    return metric_matrix(
        shapes, coverages, published=published, map=partial(doc.map, task="Compare all pairs")
    )


def without_scraps(doc: Document, layers: Mapping[MeshId, Layer]) -> dict[MeshId, Layer]:
    """The layers without their small, far pieces, if few have any. What many have is anatomy."""

    def cleaned(layer: Layer) -> Mesh:
        return drop_far_islands(layer.mesh, _SCRAP_AREA) if len(layer.mesh.faces) else layer.mesh

    meshes = zip(layers, thread_map(cleaned, layers.values()), strict=True)
    littered = {mesh_id: mesh for mesh_id, mesh in meshes if mesh is not layers[mesh_id].mesh}
    if len(littered) > _FEW * len(layers):
        return dict(layers)
    for mesh_id, mesh in littered.items():
        dropped = layers[mesh_id].mesh.components.max() - mesh.components.max()
        doc.note(layers[mesh_id], scraps_dropped=int(dropped))
    return {i: layer.with_mesh(littered[i]) if i in littered else layer for i, layer in layers.items()}


def specimens_of(
    doc: Document,
    layers: Mapping[MeshId, Layer],
    mirrored: Container[int] = (),
    *,
    at_least: int,
    usual_size: float | None = None,
) -> dict[MeshId, Specimen]:
    """The layers that can be specimens, sized in the unit of the usual one. The others fail."""

    def prepared(mesh_id: MeshId) -> Specimen | str:
        layer = layers[mesh_id]
        landmarks = None if layer.landmarks is None else transform(layer.matrix, layer.landmarks)
        try:
            return Specimen.of(layer.mesh.transformed(layer.matrix), landmarks, mirrored=mesh_id in mirrored)
        except BadInput as error:
            doc.fail(layer, str(error))
            return f"'{layer.name}': {error}"

    found = dict(zip(layers, doc.map(prepared, layers, "Prepare"), strict=True))
    usable = {mesh_id: specimen for mesh_id, specimen in found.items() if isinstance(specimen, Specimen)}
    if len(usable) < at_least:
        reasons = " ".join(reason for reason in found.values() if isinstance(reason, str))
        raise BadInput(f"This needs at least {at_least} usable surfaces, and has {len(usable)}. {reasons}")
    usual = usual_size or median_high(specimen.size for specimen in usable.values())
    for mesh_id, specimen in usable.items():
        if (factor := to_unit_of(specimen.size, usual, (_THOUSAND, 1 / _THOUSAND), _SPREAD)) != 1:
            usable[mesh_id] = replace(specimen, size=factor * specimen.size)
            doc.note(layers[mesh_id], unit_factor=factor)
    return usable
