"""What MeshLab cannot hold for us between two filters: side data, cases and findings.

PyMeshLab's adapter and the plugin's worker each keep one `Memory` for a set of layers.
"""

import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shapefilters.core.arrays import Points
from shapefilters.core.errors import BadInput
from shapefilters.core.landmarks import Ground, present
from shapefilters.core.mesh import Mesh
from shapefilters.document import Document, MeshId
from shapefilters.findings import Findings
from shapefilters.io.meshes import mesh_stem
from shapefilters.layers import Layer

_NO_MESH = Mesh(np.empty((0, 3)))


def _checksum(mesh: Mesh) -> int:
    return zlib.crc32(mesh.faces.data, zlib.crc32(mesh.vertices.data))


def rests_on_geometry(layer: Layer) -> bool:
    """Whether a layer holds anything that a change of its vertices may outdate."""
    return bool(layer.side or layer.scalars) or layer.landmarks is not None


def _if_still_on(mesh: Mesh, landmarks: Points | None) -> Points | None:
    """Smoothing leaves landmarks true. A motion that is frozen into the vertices leaves them behind."""
    with suppress(BadInput):
        if landmarks is not None and present(landmarks).any() and Ground(mesh).misfit(landmarks) <= 1:
            return landmarks
    return None


@dataclass
class Memory:
    # By id: the label, a checksum of the geometry, and the layer without that geometry.
    layers: dict[int, tuple[str, int, Layer]] = field(default_factory=dict)
    side: dict[type, Any] = field(default_factory=dict)
    findings: dict[str, Findings] = field(default_factory=dict)

    def recall(self, mesh_id: int, labels: Mapping[int, str], mesh: Mesh, *, is_polyline: bool) -> Layer:
        """The layer that a host holds as this mesh, with the side data that still fits it."""
        known_label, checksum, layer = self.layers.get(mesh_id, (None, 0, None))
        if layer is None or known_label != labels[mesh_id]:
            name = mesh_stem(labels[mesh_id]) or f"mesh_{mesh_id}"
            alike = (label for other, label in labels.items() if name in label and other < mesh_id)
            if name in map(mesh_stem, alike):
                name = f"{name}_{mesh_id}"
            return Layer(name, mesh, case="" if is_polyline else name)
        if rests_on_geometry(layer) and checksum != _checksum(mesh):
            layer = replace(layer, side={}, scalars={}, landmarks=_if_still_on(mesh, layer.landmarks))
        return replace(layer, mesh=mesh)

    def remember(self, mesh_id: int, label: str, layer: Layer) -> None:
        """Keep a layer, whose mesh must be as the host will give it back."""
        checksum = _checksum(layer.mesh) if rests_on_geometry(layer) else 0
        self.layers[mesh_id] = label, checksum, replace(layer, mesh=_NO_MESH, colors=None, selection=None)

    def lend(self, layers: Mapping[int, Layer], current: int | None) -> Document:
        """A Document that knows what earlier filters found."""
        doc = Document(layers, current)
        doc.side, doc.earlier = dict(self.side), self.findings
        return doc

    def learn(self, doc: Document, result: dict[str, Any], *, cohort: bool) -> None:
        """Keep what a filter found out. As in a run, what it returns for one case are that case's figures."""
        self.side, news = doc.side, list(doc.findings.items())
        if result and not cohort and doc.current_id in doc.layers and doc.current.case:
            news.append((doc.current.case, Findings(dict(result))))
        for case, found in news:
            self.findings[case] = self.findings.get(case, Findings()).then(found)


def same_faces(old: Layer, new: Layer) -> bool:
    """Whether a host can turn one layer into the other by moving its vertices."""
    if len(old.mesh.vertices) != len(new.mesh.vertices) or old.edges is not new.edges:
        return False
    return old.mesh.faces is new.mesh.faces or np.array_equal(old.mesh.faces, new.mesh.faces)


def with_real_ids(value: Any, real: Mapping[int, int]) -> Any:
    """A result in which each MeshId, as a value or as a key, is the id that its layer got in the host."""
    if isinstance(value, dict):
        return {with_real_ids(key, real): with_real_ids(item, real) for key, item in value.items()}
    if isinstance(value, list):
        return [with_real_ids(item, real) for item in value]
    return real.get(value, int(value)) if isinstance(value, MeshId) else value
