"""From the bridge's arrays to a layer, and from a layer's changes back to arrays."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from shapefilters.core.arrays import Points, lengths
from shapefilters.core.mesh import Mesh
from shapefilters.core.transform import transform
from shapefilters.io.meshes.files import headed_space
from shapefilters.layers import Layer
from shapefilters.meshlab_plugin.channel import Arrays, layout
from shapefilters.session.memory import Memory, same_faces

_PROBES = 8  # Picked points that are enough to tell their frame.


def _in_own_coordinates(layer: Layer, picked: Points) -> Points:
    """MeshLab picks in world coordinates, but leaves the points behind when its own tools move a layer.

    So they are in whichever frame puts them nearer to the surface.
    """

    def gap(points: Points) -> float:
        probes = points[np.isfinite(points).all(axis=1)][:_PROBES]
        return sum(lengths(layer.mesh.vertices - point).min(initial=np.inf) for point in probes)

    return picked if np.array_equal(layer.matrix, np.eye(4)) else min(layer.to_local(picked), picked, key=gap)


def received(memory: Memory, mesh_id: int, fields: Mapping[str, Any], arrays: Arrays) -> Layer:
    """The layer that the bridge has sent."""
    mesh = Mesh(arrays["vertices"], arrays["faces"])
    layer = replace(
        memory.recall(mesh_id, mesh, arrays["matrix"], is_polyline="edges" in arrays),
        visible=fields["visible"],
        path=Path(fields["path"]) if fields["path"] else None,
        edges=arrays["edges"].astype(np.int64) if "edges" in arrays else None,
        selection=arrays.get("selection"),
        colors=arrays.get("colors"),
    )
    if layer.path and mesh_id not in memory.layers:
        layer = layer.with_frame(space=headed_space(layer.path))
    picked = arrays.get("landmarks")
    return replace(layer, landmarks=None if picked is None else _in_own_coordinates(layer, picked))


def differences(old: Layer | None, new: Layer) -> Arrays:
    """The arrays that turn MeshLab's layer into the new one. With `faces`, the bridge empties it first."""
    arrays, count = Arrays(), len(new.mesh.vertices)
    if moved := old is None or not np.array_equal(old.matrix, new.matrix):
        arrays["matrix"] = new.matrix
    if new.landmarks is not None and (old is None or moved or new.landmarks is not old.landmarks):
        arrays["landmarks"] = transform(new.matrix, new.landmarks)
    if old is None or not same_faces(old, new):
        arrays |= {"faces": new.mesh.faces} | ({} if new.edges is None else {"edges": new.edges})
        old = Layer(new.name, Mesh(np.empty((0, 3))))
    if new.mesh is not old.mesh:
        arrays["vertices"] = new.mesh.vertices
    if new.colors is not None and new.colors is not old.colors:
        arrays["colors"] = new.colors
    if new.selection is not old.selection:
        arrays["selection"] = np.zeros(count, bool) if new.selection is None else new.selection
    if new.values and (new.scalars is not old.scalars or new.fields is not old.fields):
        arrays["quality"] = next(iter(new.values.values()))
        arrays |= {f"scalar {name}": values for name, values in new.values.items()}
    _check(arrays, count)
    return arrays


def _check(arrays: Arrays, count: int) -> None:
    """The bridge trusts sizes and indices, so a filter's bug must end here and not in MeshLab's memory."""
    rows = {"matrix": 4} | {name: len(arrays.get(name, ())) for name in ("faces", "edges", "landmarks")}
    for name, array in arrays.items():
        indexes = name in ("faces", "edges") and array.size
        if array.shape != (rows.get(name, count), *layout(name)[1]) or (
            indexes and not 0 <= array.min() <= array.max() < count
        ):
            raise ValueError(f"The layer's array '{name}' does not fit its {count} vertices")
