"""What the GPSA filters share: layers as specimens, and the prototype's fit that a specimen keeps."""

import hashlib
from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from statistics import median_high

import numpy as np

from shapefilters.core.arrays import Mask, Matrix, Points
from shapefilters.core.errors import BadInput
from shapefilters.core.gpsa.specimen import Specimen
from shapefilters.core.mesh import Mesh
from shapefilters.core.transform import transform
from shapefilters.core.units import to_unit_of
from shapefilters.document import Document, MeshId
from shapefilters.layers import Layer

PROTOTYPE_NAME = "prototype"
# No cohort spans a thousandfold in size, so such a specimen is in metres among millimetres, or the like.
_THOUSAND, _SPREAD = 1000, 3


@dataclass(frozen=True)
class PrototypeFit:
    """Side data: where a prototype's vertices lie on a specimen."""

    prototype: str  # Its fingerprint.
    vertices: Points
    observed: Mask
    resized: bool  # Whether the analysis removed size.
    size: float  # The specimen's, before that.


def fingerprint(prototype: Mesh, method: str) -> str:
    return f"{method} {hashlib.sha256(prototype.vertices.tobytes()).hexdigest()}"


def superimposed(
    doc: Document, layer: Layer, specimen: Specimen, matrix: Matrix, vertices: Points, observed: Mask,
    prototype: str, resized: bool,
) -> Layer:  # fmt: skip
    """The layer on a prototype, with its `PrototypeFit`. Matrix and vertices are the standard specimen's."""
    to_standard = specimen.standardising @ layer.matrix
    own = transform(np.linalg.inv(to_standard), vertices)
    layer = layer.moved(matrix @ specimen.standardising).with_frame(resized=resized or layer.frame.resized)
    doc.note(layer, size=specimen.size, mirrored=layer.frame.mirrored)
    return layer.with_side(PrototypeFit(prototype, own, observed, resized, specimen.size))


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
