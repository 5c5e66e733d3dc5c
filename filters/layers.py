"""The layers that filters work on: plain, picklable, and free of any host."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from shapefilters.core.arrays import Floats, Indices, Mask, Matrix, Points
from shapefilters.core.compute import cached
from shapefilters.core.mesh import Mesh
from shapefilters.core.search.transfer import transferred
from shapefilters.core.transform import is_reflection, resizing, scale_of, transform
from shapefilters.core.units import MILLIMETRES

T = TypeVar("T")


@dataclass(frozen=True)
class Frame:
    """What is known of a layer's coordinates. The filter that finds or causes a fact sets it."""

    unit: str = ""  # Of its own coordinates, such as "cm". Empty while unknown.
    world_unit: Literal["", "mm"] = ""  # Empty for whatever unit the files have.
    # The patient's axes, if its own coordinates follow them. Our readers turn RAS into LPS by the matrix.
    space: Literal["", "LPS", "RAS"] = ""
    mirrored: bool = False  # Whether the world shows its mirror image.
    resized: bool = False  # Whether the world shows it at another size than its own, beyond a change of unit.


@dataclass(frozen=True, eq=False)
class Layer:
    """One mesh, point cloud or polyline. `mesh` is in its own coordinates, and `matrix` places it."""

    name: str
    mesh: Mesh
    matrix: Matrix = field(default_factory=lambda: np.eye(4))
    visible: bool = True
    path: Path | None = None  # The file that it came from.
    frame: Frame = Frame()

    edges: Indices | None = None  # (e, 2), in a polyline.
    selection: Mask | None = None  # Per vertex; None if nothing is selected.
    landmarks: Points | None = None  # Picked points, in its own coordinates; NaN where one is missing.
    landmark_labels: tuple[str, ...] = ()
    colors: NDArray[np.uint8] | None = None  # (n, 4) RGBA.
    scalars: Mapping[str, Floats] = field(default_factory=dict)  # Per vertex; the first is MeshLab's quality.
    # The input's own values per vertex, such as wall shear stress. They follow the surface through every
    # change of geometry, and are NaN where it leaves the input's.
    fields: Mapping[str, Floats] = field(default_factory=dict)
    # Results kept for later filters, by type, in the layer's own coordinates. They are dropped when
    # the geometry changes, so a filter must be able to compute what it does not find here.
    side: Mapping[type, Any] = field(default_factory=dict)

    case: str = ""  # The case of a cohort that it stands for. Empty for a template, a centerline or axes.
    # Its row of the user's table, by lower-case column.
    metadata: Mapping[str, str] = field(default_factory=dict)

    @cached
    def world(self) -> Mesh:
        """The mesh in world coordinates."""
        return self.mesh.transformed(self.matrix)

    def to_local(self, points: Points) -> Points:
        """World positions, in the layer's own coordinates."""
        return transform(np.linalg.inv(self.matrix), points)

    def moved(self, motion: Matrix) -> "Layer":
        """The layer after a motion in world coordinates. Only its matrix changes."""
        mirrored = self.frame.mirrored != is_reflection(motion)
        return replace(self, matrix=motion @ self.matrix).with_frame(mirrored=mirrored)

    def with_frame(self, **facts: Any) -> "Layer":
        """The layer with more known of its `Frame`."""
        return replace(self, frame=replace(self.frame, **facts))

    def millimetres_if(self, unit: str) -> float:
        """The millimetres in one world unit, if its own coordinates have this unit.

        The user's matrix may convert them by a power of ten. Any other scale is a change of size, and stays.
        """
        return MILLIMETRES[unit] / 10.0 ** round(np.log10(scale_of(self.matrix)))

    def in_millimetres(self, factor: float) -> "Layer":
        """The layer with its world in millimetres, of which one world unit has so many now."""
        own = factor * scale_of(self.matrix)
        unit = next((name for name, mm in MILLIMETRES.items() if 0.7 < own / mm < 1.4), f"{own:.4g} mm")
        layer = self if np.isclose(factor, 1) else self.moved(resizing(factor))
        return layer.with_frame(unit=unit, world_unit="mm")

    def with_mesh(self, mesh: Mesh) -> "Layer":
        """The layer with new geometry, in its own coordinates.

        Side data is dropped. Unless the faces are the same array, so are `scalars`, and each vertex gets
        the `fields` of the nearest point of the old surface.
        """
        if mesh.faces is self.mesh.faces:
            return replace(self, mesh=mesh, side={})
        bare = replace(self, mesh=mesh, side={}, edges=None, selection=None, colors=None, scalars={})
        return replace(bare, fields=transferred(self.fields, self.mesh, mesh.vertices))

    def with_file_values(self, values: Mapping[str, Floats]) -> "Layer":
        """The layer with its file's values per vertex as fields. Our own mark `observed` is no field."""
        marks = {name: column for name, column in values.items() if name == "observed"}
        fields = {name: column for name, column in values.items() if name not in marks}
        return replace(self, scalars={**self.scalars, **marks}, fields=fields)

    @property
    def values(self) -> dict[str, Floats]:
        """All values per vertex, as a file or a host gets them. A field keeps its name from a scalar."""
        return {**self.scalars, **self.fields}

    def with_world(self, mesh: Mesh) -> "Layer":
        """As `with_mesh`, for geometry in world coordinates. The matrix stays."""
        return self.with_mesh(mesh.transformed(np.linalg.inv(self.matrix)))

    def with_side(self, *values: object) -> "Layer":
        """The layer with more side data."""
        return replace(self, side={**self.side, **{type(value): value for value in values}})

    def find(self, kind: type[T]) -> T | None:
        """The side data of a type, if it is there."""
        return self.side.get(kind)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "world"}


class LazyLayers(Mapping[int, Layer]):
    """Layers that are fetched when first used, since most filters need few of them."""

    def __init__(self, ids: Iterable[int], fetch: Callable[[int], Layer]) -> None:
        self._ids, self._fetch = dict.fromkeys(ids), cache(fetch)

    def __getitem__(self, mesh_id: int) -> Layer:
        if mesh_id not in self:
            raise KeyError(mesh_id)
        return self._fetch(int(mesh_id))

    def __contains__(self, mesh_id: object) -> bool:
        return mesh_id in self._ids

    def __iter__(self) -> Iterator[int]:
        return iter(self._ids)

    def __len__(self) -> int:
        return len(self._ids)
