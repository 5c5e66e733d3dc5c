"""What the filters of shape models share: layers with corresponding vertices, and the model in use."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shapefilters.core.arrays import Floats, Mask
from shapefilters.core.colors import sequential
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.procrustes.generalised import spread
from shapefilters.core.transform import transform
from shapefilters.document import Document, MeshId
from shapefilters.io.models import Study, read_model
from shapefilters.io.tables import read_table
from shapefilters.layers import Layer


@dataclass(frozen=True)
class Size:
    """Side data: a layer's RMS radius in the world, before a filter removed its size. NaN if that is lost."""

    radius: float
    completed: bool = False  # What it lacks was estimated, as by a GPSA, and counts in its size and pose.


def size_of(layer: Layer, shape: Floats) -> Size:
    """The size of a layer with these world vertices, or the one that it had."""
    return layer.find(Size) or Size(spread(shape))


@dataclass(frozen=True)
class Corresponded:
    """The cohort's layers, and their vertices in world coordinates."""

    layers: dict[MeshId, Layer]
    shapes: Floats  # (N, n, 3)
    observed: Mask | None  # (N, n); None if no layer marks a vertex as lying over a hole.

    @classmethod
    def of(cls, doc: Document, *, at_least: int = 2) -> "Corresponded":
        layers = doc.cohort(at_least=at_least)
        first = next(iter(layers.values()))
        shapes = np.empty((len(layers), *first.mesh.vertices.shape))
        observed = np.ones(shapes.shape[:2], bool)
        for place, layer in enumerate(layers.values()):
            if layer.mesh.vertices.shape != shapes.shape[1:] or not np.array_equal(
                layer.mesh.faces, first.mesh.faces
            ):
                raise BadInput(
                    f"'{layer.name}' and '{first.name}' do not share their faces, so their vertices do not "
                    "correspond. Register one template on all cases first, and hide the other layers."
                )
            shapes[place] = transform(layer.matrix, layer.mesh.vertices)
            observed[place] = np.greater(layer.scalars.get("observed", 1), 0.5)
        return cls(layers, shapes, None if observed.all() else observed)

    @property
    def names(self) -> list[str]:
        return [layer.case for layer in self.layers.values()]

    @property
    def mean(self) -> Mesh:
        return Mesh(self.shapes.mean(axis=0), next(iter(self.layers.values())).mesh.faces)


def painted(name: str, mesh: Mesh, **scalars: Floats) -> Layer:
    """A layer of no case, coloured by the first of its values per vertex."""
    return Layer(name, mesh, scalars=scalars, colors=sequential(next(iter(scalars.values()))))


def study_in(doc: Document, path: str = "") -> Study:
    """The model in a file or, without one, the one that was last built or loaded."""
    if path:
        return read_model(path)
    if study := doc.side.get(Study) or (doc.ids and doc.current.find(Study)):
        return study
    raise BadInput("There is no shape model yet. Build or load one first, or name its file as 'model'.")


def run_rows(folder: Path) -> dict[str, Mapping[str, str]]:
    """The rows of a run's `cases.csv` by name, or none if that is gone."""
    if not (path := folder / "cases.csv").is_file():
        return {}
    return {row["name"].removeprefix("'"): row for row in read_table(path, [["name"]]).rows.values()}
