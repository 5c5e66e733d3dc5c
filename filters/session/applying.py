"""Applies a script's steps to layers. MeshLab's own filters get them in a MeshSet."""

from collections.abc import Iterable, Sequence
from contextlib import chdir
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.document import Document
from shapefilters.findings import Findings
from shapefilters.layers import Layer
from shapefilters.registry import Result
from shapefilters.session import stock
from shapefilters.session.adapter import lend, write_layer
from shapefilters.session.session import Session
from shapefilters.session.steps import Step

_RICH_FORMATS = (".ply", ".obj", ".off")


def apply_stock(ms: Any, step: Step) -> Result:
    """Run a stock step on a MeshSet."""
    values = {key: stock.argument(step.name, key, given) for key, given in step.values.items()}
    for key, value in values.items():
        if stock.is_layer_id(key, value) and (value < 0 or not ms.mesh_id_exists(value)):  # It would crash.
            raise BadInput(f"'{key}' of {step.name} is {value}, and there is no layer with that id.")
    try:
        return ms.apply_filter(step.name, **values)
    except Exception as error:
        raise BadInput(f"MeshLab's filter {step.name} failed: {' '.join(str(error).split())}") from None


def _as_meshlab_reads(layer: Layer) -> Any:
    """A MeshSet of the layer's file, with the colours, normals and texture that we do not read.

    None if the layer is not what MeshLab makes of that file.
    """
    if layer.path is None or layer.path.suffix.lower() not in _RICH_FORMATS or layer.edges is not None:
        return None
    loaded = stock.load_pymeshlab().MeshSet()
    try:
        with chdir(Path()):  # A load that fails leaves the process in the file's folder.
            loaded.load_new_mesh(str(layer.path))
    except stock.load_pymeshlab().PyMeshLabException:
        return None
    native, mesh = loaded.current_mesh(), layer.mesh
    if native.vertex_number() != len(mesh.vertices) or not np.array_equal(native.face_matrix(), mesh.faces):
        return None
    return None if (np.float32(native.vertex_matrix()) != np.float32(mesh.vertices)).any() else loaded


def add_as_loaded(ms: Any, layer: Layer, label: str) -> None:
    """Add a layer, with all that MeshLab reads of its file."""
    if (loaded := _as_meshlab_reads(layer)) is None:
        write_layer(ms, layer, label=label)
        return
    if loaded.current_mesh().texture_number():  # A copy would lose the images.
        stock.load_pymeshlab().MeshSet.load_new_mesh(ms, str(layer.path))
    else:
        ms.add_mesh(loaded.current_mesh(), label)
    # MeshLab may have read the numbers in less precision.
    exact = np.array_equal(ms.current_mesh().vertex_matrix(), layer.mesh.vertices)
    held = layer.mesh if exact else Mesh(layer.mesh.vertices, layer.mesh.faces)
    write_layer(ms, layer, ms.current_mesh_id(), Layer(layer.name, held))


def _after_stock(doc: Document, steps: Sequence[Step]) -> tuple[Document, Result]:
    """Run stock steps in one MeshSet, so that what only MeshLab holds passes from each to the next."""
    ms = stock.load_pymeshlab().MeshSet()
    for mesh_id in range(max(doc.ids) + 1):
        if mesh_id not in doc.layers:  # The ids must stay as they are.
            write_layer(ms, Layer("", Mesh(np.zeros((1, 3)))))
            ms.delete_current_mesh()
        else:
            add_as_loaded(ms, doc[mesh_id], doc[mesh_id].name)
    ms.set_current_mesh(doc.current_id)
    result = {key: value for step in steps for key, value in apply_stock(ms, step).items()}
    if not ms.mesh_number():
        raise BadInput("MeshLab's filters left no layer.")
    after, origin, layers = lend(ms), doc.current, {}
    for mesh_id, layer in after.layers.items():
        if mesh_id not in doc.layers and layer.case:
            layer = replace(layer, case=origin.case, metadata=origin.metadata, path=origin.path)
        if ms.mesh(mesh_id).has_vertex_color():
            layer = replace(
                layer, colors=np.rint(255 * ms.mesh(mesh_id).vertex_color_matrix()).astype(np.uint8)
            )
        if ms.mesh(mesh_id).has_vertex_scalar() and (quality := ms.mesh(mesh_id).vertex_scalar_array()).any():
            first = next(iter(layer.values.values()), None)
            if first is None or not np.array_equal(first, quality, equal_nan=True):
                others = {name: values for name, values in layer.scalars.items() if name != "quality"}
                layer = replace(layer, scalars={"quality": quality, **others})
        layers[mesh_id] = layer
    fresh = Document({}, after.current_id)
    fresh.changes, fresh.side, fresh.folder, fresh.findings = layers, doc.side, doc.folder, doc.findings
    return fresh, result


def apply_to_case(doc: Document, steps: Iterable[Step], findings: Findings) -> Document:
    """Run steps on the layers of one case, adding to its findings as they come. Returns the last Document."""
    session = Session(side=doc.side)
    for is_stock, group in groupby(steps, lambda step: not step.spec):
        if is_stock:
            doc, result = _after_stock(doc, list(group))
            findings.figures |= result
            continue
        for step in group:
            figures = session.apply(step, doc).figures
            for found in (*doc.findings.values(), Findings(figures)):
                findings.add(found)
            doc.findings.clear()
            if findings.failure:
                return doc
    return doc
