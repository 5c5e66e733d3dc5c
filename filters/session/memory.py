"""What MeshLab cannot hold of a layer between two filters: its case, frame, fields and side data."""

import zlib
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from shapefilters.core.arrays import Floats, Matrix, Points, lengths
from shapefilters.core.errors import BadInput
from shapefilters.core.landmarks import Ground, present
from shapefilters.core.mesh import Mesh
from shapefilters.core.transform import is_reflection, scale_of
from shapefilters.io.meshes import mesh_stem
from shapefilters.layers import Frame, Layer

_NO_MESH = Mesh(np.empty((0, 3)))
_SMOOTHING = 0.1  # It shifts the vertices' mean and spread by less than this share of their radius.
_SAME_UNIT = 3.0  # Two units differ tenfold or more.


def _checksum(mesh: Mesh) -> int:
    return zlib.crc32(mesh.faces.data, zlib.crc32(mesh.vertices.data))


def rests_on_geometry(layer: Layer) -> bool:
    """Whether a layer holds anything that a change of its vertices may outdate."""
    return bool(layer.side or layer.values) or layer.landmarks is not None


def _if_still_on(mesh: Mesh, landmarks: Points | None) -> Points | None:
    """Smoothing leaves landmarks true. A motion that is frozen into the vertices leaves them behind."""
    with suppress(BadInput):
        if landmarks is not None and present(landmarks).any() and Ground(mesh).misfit(landmarks) <= 1:
            return landmarks
    return None


def _outline(mesh: Mesh) -> Floats:
    """The (2, 3) mean and spread of some of the vertices: enough to tell smoothing from a motion."""
    some = mesh.vertices[:: len(mesh.vertices) // 4096 + 1]
    return np.array([some.mean(axis=0), some.std(axis=0)]) if len(some) else np.zeros((2, 3))


def _still_true(layer: Layer, outline: Floats, mesh: Mesh, matrix: Matrix) -> Frame:
    """What holds of a layer's frame after the user's own filters have left it with this mesh and matrix."""
    frame, now = layer.frame, _outline(mesh)
    if np.abs(now - outline).max() > _SMOOTHING * lengths(outline[1]):
        frame = replace(frame, space="")
    elif is_reflection(matrix) != is_reflection(layer.matrix):
        frame = replace(frame, mirrored=not frame.mirrored)
    before, after = lengths(outline[1]), lengths(now[1])
    if not before / _SAME_UNIT <= after <= before * _SAME_UNIT:
        frame = replace(frame, unit="")
    before, after = before * scale_of(layer.matrix), after * scale_of(matrix)
    return frame if before / _SAME_UNIT <= after <= before * _SAME_UNIT else replace(frame, world_unit="")


class _Kept(NamedTuple):
    label: str
    checksum: int  # Of the geometry.
    outline: Floats
    layer: Layer  # Without its geometry, unless it has fields to carry to another.


@dataclass
class Memory:
    layers: dict[int, _Kept] = field(default_factory=dict)
    labels: dict[int, str] = field(default_factory=dict)  # Of all of the host's layers, as last seen.

    def _kept(self, mesh_id: int) -> _Kept | None:
        kept = self.layers.get(mesh_id)
        return kept if kept and kept.label == self.labels[mesh_id] else None

    def identity(self, mesh_id: int, *, is_polyline: bool) -> tuple[str, str]:
        """A layer's name and case."""
        if kept := self._kept(mesh_id):
            return kept.layer.name, kept.layer.case
        name = self.name_for(mesh_id, self.labels[mesh_id])
        return name, "" if is_polyline else name

    def name_for(self, mesh_id: int, label: str) -> str:
        """A new layer's name: its label's stem, and its id too if an earlier layer has that stem."""
        name = mesh_stem(label) or f"mesh_{mesh_id}"
        alike = (text for other, text in self.labels.items() if name in text and other < mesh_id)
        return f"{name}_{mesh_id}" if name in map(mesh_stem, alike) else name

    def recall(self, mesh_id: int, mesh: Mesh, matrix: Matrix, *, is_polyline: bool) -> Layer:
        """The layer that a host holds as this mesh, with what still fits it of all that was known."""
        if not (kept := self._kept(mesh_id)):
            name, case = self.identity(mesh_id, is_polyline=is_polyline)
            return Layer(name, mesh, matrix, case=case)
        layer = kept.layer
        if rests_on_geometry(layer) and kept.checksum != _checksum(mesh):
            if layer.fields and not np.array_equal(layer.mesh.faces, mesh.faces):
                layer = layer.with_mesh(mesh)
            layer = replace(layer, side={}, scalars={}, landmarks=_if_still_on(mesh, layer.landmarks))
        return replace(layer, mesh=mesh, matrix=matrix, frame=_still_true(layer, kept.outline, mesh, matrix))

    def remember(self, mesh_id: int, label: str, layer: Layer) -> None:
        """Keep a layer, whose mesh must be as the host will give it back."""
        checksum = _checksum(layer.mesh) if rests_on_geometry(layer) else 0
        light = replace(layer, mesh=layer.mesh if layer.fields else _NO_MESH, colors=None, selection=None)
        self.layers[mesh_id] = _Kept(label, checksum, _outline(layer.mesh), light)
        self.labels[mesh_id] = label


def same_faces(old: Layer, new: Layer) -> bool:
    """Whether a host can turn one layer into the other by moving its vertices."""
    if len(old.mesh.vertices) != len(new.mesh.vertices) or old.edges is not new.edges:
        return False
    return old.mesh.faces is new.mesh.faces or np.array_equal(old.mesh.faces, new.mesh.faces)
