"""`model_shapes.npz`: the cases of a run exactly as its model saw them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from shapefilters.catalog.models.corresponded import size_of
from shapefilters.core.arrays import Faces, Floats, Mask
from shapefilters.core.errors import BadInput
from shapefilters.core.transform import transform
from shapefilters.document import Document
from shapefilters.io.meshes import read_mesh_file
from shapefilters.io.models import Study, read_model
from shapefilters.io.text import file_name_for

_FILE = "model_shapes.npz"


@dataclass(frozen=True, eq=False)
class ModelShapes:
    """Of N cases with n vertices, in the model's unit."""

    names: list[str]
    shapes: Floats  # (N, n, 3)
    faces: Faces
    observed: Mask  # (N, n)
    scores: Floats  # (N, modes)
    unit: str
    scaled: bool
    sizes: Floats | None = None  # (N,) RMS radii before any scaling. A model of format 1 has none.
    fields: dict[str, Floats] = field(default_factory=dict)  # Each (N, n), with NaN where a case has none.


def write_model_shapes(doc: Document, study: Study) -> None:
    """Write the cohort that a step has just modelled. A model that was only loaded has none."""
    layers = [layer for layer in doc.lent.values() if layer.visible and layer.case]
    if tuple(layer.case for layer in layers) != study.names or not layers:
        return
    shapes, absent = np.empty((len(layers), *study.model.mean.shape)), np.full(len(study.model.mean), np.nan)
    if any(layer.mesh.vertices.shape != shapes.shape[1:] for layer in layers):
        return
    for shape, layer in zip(shapes, layers, strict=True):
        shape[:] = transform(layer.matrix, layer.mesh.vertices)
    fields = sorted({name for layer in layers for name in layer.fields})
    arrays: dict[str, Any] = {
        "names": study.names,
        "shapes": shapes,
        "faces": study.model.faces,
        "observed": [~(layer.scalars.get("observed", absent) <= 0.5) for layer in layers],
        "scores": study.model.scores,
        "unit": study.unit,
        "scaled": study.scaled,
        "sizes": [size_of(layer, shape).radius for layer, shape in zip(layers, shapes, strict=True)],
        "field_names": np.array(fields, str),
        "fields": [[layer.fields.get(name, absent) for layer in layers] for name in fields],
    }
    np.savez(doc.folder / _FILE, **arrays)


def _from_model(folder: Path) -> ModelShapes:
    """A run of format 1 has its cases in its model, as scores on all modes."""
    study = read_model(folder / "model.h5")
    model = study.model
    shapes = np.array([model.mesh(scores).vertices for scores in model.scores])
    observed = np.ones(shapes.shape[:2], bool)
    for seen, name in zip(observed, study.names, strict=True):
        if (path := folder / "registered" / f"{file_name_for(name)}.ply").exists():
            seen[:] = np.greater(read_mesh_file(path).scalars.get("observed", 1), 0.5)
    return ModelShapes(
        list(study.names), shapes, model.faces, observed, model.scores, study.unit, study.scaled
    )


def read_model_shapes(folder: Path, format_version: int) -> ModelShapes:
    if format_version == 1 and (folder / "model.h5").exists():
        return _from_model(folder)
    if not (folder / _FILE).exists():
        raise BadInput(f"{folder}: this run built no shape model, so it has no shapes or scores.")
    try:
        with np.load(folder / _FILE) as file:
            fields = dict(zip(file["field_names"].tolist(), file["fields"], strict=True))
            plain = {key: file[key].tolist() for key in ("names", "unit", "scaled")}
            arrays = {key: file[key] for key in ("shapes", "faces", "observed", "scores")}
            return ModelShapes(**plain, **arrays, sizes=file.get("sizes"), fields=fields)
    except Exception as error:
        raise BadInput(f"{folder / _FILE}: the file is damaged.") from error
