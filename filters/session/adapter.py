"""Runs filters on a `pymeshlab.MeshSet`: lends its layers as a Document, and writes the changes back."""

import inspect
import itertools
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from shapefilters.core.arrays import Floats, Mask
from shapefilters.core.colors import Colors
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.document import Document
from shapefilters.layers import Layer, LazyLayers
from shapefilters.registry import Filter, Result
from shapefilters.session.memory import same_faces
from shapefilters.session.session import Session
from shapefilters.session.steps import Step
from shapefilters.session.stock import load_pymeshlab

_TRANSFER = "compute_color_from_scalar_using_transfer_function_per_vertex"
_WHOLE_RANGE = "0;0.5;1;1"  # Least, middle and greatest quality, and brightness. MeshLab crashes without it.
_LARGEST_PALETTE = 1024  # MeshLab searches it colour by colour, so with more, formulas are quicker.
_scratch_names = (f"shapefilters_{number}" for number in itertools.count())
_sessions: WeakKeyDictionary[Any, Session] = WeakKeyDictionary()


class ReviewWarning(UserWarning):
    """A filter gave a result that a person should look at before it is used."""


def session_of(ms: Any) -> Session:
    if not isinstance(ms, load_pymeshlab().MeshSet):
        raise BadInput(f"A filter's first argument is a pymeshlab.MeshSet, not a {type(ms).__name__}.")
    return _sessions.setdefault(ms, Session())


def mesh_ids(ms: Any) -> list[int]:
    """The ids of a MeshSet's layers."""
    return list(itertools.islice(filter(ms.mesh_id_exists, itertools.count()), ms.mesh_number()))


def _selection(native: Any, mesh: Mesh) -> Mask | None:
    if not native.selected_vertex_number() and not native.selected_face_number():
        return None
    selected = np.array(native.vertex_selection_array())
    selected[mesh.faces[native.face_selection_array()]] = True
    return selected


def _is_polyline(native: Any) -> bool:
    return bool(native.edge_number()) and not native.face_number()


def _read(ms: Any, mesh_id: int) -> Layer:
    native = ms.mesh(mesh_id)
    native.compact()
    mesh = Mesh(native.vertex_matrix(), native.face_matrix())
    is_polyline = _is_polyline(native)
    matrix = np.ascontiguousarray(native.transform_matrix())
    return replace(
        session_of(ms).memory.recall(mesh_id, mesh, matrix, is_polyline=is_polyline),
        visible=native.is_visible(),
        edges=native.edge_matrix().astype(np.int64) if is_polyline else None,
        selection=_selection(native, mesh),
    )


def meet(ms: Any) -> Session:
    """The MeshSet's session, once it has seen the layers as they are now."""
    session = session_of(ms)
    session.meet({mesh_id: ms.mesh(mesh_id).label() for mesh_id in mesh_ids(ms)})
    return session


def case_in(ms: Any, mesh_id: int) -> str:
    """The case that a layer stands for, found without reading its geometry."""
    return meet(ms).memory.identity(mesh_id, is_polyline=_is_polyline(ms.mesh(mesh_id)))[1]


def lend(ms: Any) -> Document:
    """A Document of a MeshSet's layers, with the side data that still fits them."""
    layers = LazyLayers(meet(ms).memory.labels, lambda mesh_id: _read(ms, mesh_id))
    return Document(layers, ms.current_mesh_id() if layers else None)


def _stock(ms: Any, name: str, /, **values: Any) -> None:
    load_pymeshlab().MeshSet.apply_filter(ms, name, **values)


def _as_variables(ms: Any, **columns: Floats) -> dict[str, str]:
    """PyMeshLab sets values per vertex only from formulas, which can name a new scalar attribute."""
    names = {key: next(_scratch_names) for key in columns}
    for key, column in columns.items():
        ms.current_mesh().add_vertex_custom_scalar_attribute(np.ascontiguousarray(column, float), names[key])
    return names


def _set_attribute(ms: Any, name: str, values: Floats) -> None:
    """An attribute is added once. After that, only a formula can change it, which is far slower."""
    try:
        ms.current_mesh().vertex_custom_scalar_attribute_array(name)
    except load_pymeshlab().PyMeshLabException:
        ms.current_mesh().add_vertex_custom_scalar_attribute(np.ascontiguousarray(values, float), name)
    else:
        _stock(
            ms, "compute_new_custom_scalar_attribute_per_vertex", name=name, **_as_variables(ms, expr=values)
        )


def _as_shares(colors: Colors) -> Floats:
    return (colors + 0.25) / 255.25  # MeshLab rounds down.


def _paint(ms: Any, colors: Colors, *, spare_quality: bool) -> None:
    """Colour the current mesh.

    A colour map has few colours. If the vertex quality is to spare, it numbers them, and a transfer function
    looks them up in half the time that formulas take.
    """
    packed = np.ascontiguousarray(colors).view(np.uint32).ravel()
    palette = np.unique(packed)
    if not (spare_quality and 1 < len(palette) <= _LARGEST_PALETTE):
        red, green, blue = colors.T[:3].astype(float)
        _stock(ms, "compute_color_by_function_per_vertex", **_as_variables(ms, x=red, y=green, z=blue))
        return
    places, levels = np.linspace(0, 1, len(palette)), _as_shares(palette.view(np.uint8).reshape(-1, 4))
    quality = _as_variables(ms, q=places[np.searchsorted(palette, packed)])
    _stock(ms, "compute_scalar_by_function_per_vertex", **quality)
    with tempfile.TemporaryDirectory() as folder:
        keys = [np.column_stack([places, channel]).ravel() for channel in levels.T[:3]]
        np.savetxt(file := f"{folder}/palette.qmap", keys, "%.9g", ";", footer=_WHOLE_RANGE, comments="")
        _stock(ms, _TRANSFER, tfslist=0, csvfilename=file, minqualityval=0, maxqualityval=1)


def _add(ms: Any, layer: Layer, label: str) -> Layer:
    """Add a layer's geometry as the current mesh, and return what the MeshSet now has of the layer."""
    arrays = {"vertex_matrix": layer.mesh.vertices, "face_matrix": layer.mesh.faces.astype(np.int32)}
    if layer.edges is not None:
        arrays["edge_matrix"] = layer.edges.astype(np.int32)
    if layer.colors is not None:
        arrays["v_color_matrix"] = _as_shares(layer.colors)
    ms.add_mesh(load_pymeshlab().Mesh(**arrays), label)
    return Layer(layer.name, layer.mesh, colors=layer.colors)


def _update(ms: Any, old: Layer, new: Layer) -> None:
    """Give the current mesh whatever differs between two layers with the same faces."""
    if new.mesh is not old.mesh:
        x, y, z = new.mesh.vertices.T
        _stock(ms, "compute_coord_by_function", **_as_variables(ms, x=x, y=y, z=z))
    if not np.array_equal(new.matrix, old.matrix):
        _stock(ms, "set_matrix", transformmatrix=new.matrix, freeze=False)
    scalars = {} if new.scalars is old.scalars and new.fields is old.fields else new.values
    if new.colors is not None and new.colors is not old.colors:
        _paint(ms, new.colors, spare_quality=bool(scalars))
    for position, (name, values) in enumerate(scalars.items()):
        _set_attribute(ms, name, values)
        if position == 0:
            _stock(ms, "compute_scalar_by_function_per_vertex", q=name)
    if new.selection is not old.selection:
        _stock(ms, "set_selection_none")
        if new.selection is not None:
            variable = _as_variables(ms, condselect=new.selection.astype(float))
            _stock(ms, "compute_selection_by_condition_per_vertex", **variable)
            _stock(ms, "compute_selection_transfer_vertex_to_face")
    ms.set_current_mesh_visibility(new.visible)


def write_layer(
    ms: Any, new: Layer, mesh_id: int | None = None, old: Layer | None = None, *, label: str = ""
) -> int:
    """Add a layer, or change the one that holds `old`. Returns its id, which is new if its faces are."""
    label = (label or new.name) if old is None else ms.mesh(mesh_id).label()
    if old is not None:
        ms.set_current_mesh(mesh_id)
        if not same_faces(old, new):  # PyMeshLab cannot replace faces in place.
            _stock(ms, "delete_current_mesh")
            session_of(ms).memory.layers.pop(mesh_id or 0, None)
            old = None
    _update(ms, old or _add(ms, new, label), new)
    session_of(ms).memory.remember(ms.current_mesh_id(), ms.current_mesh().label(), new)
    return ms.current_mesh_id()


def run_filter(ms: Any, step: Step) -> tuple[Result, dict[int, int]]:
    """Run a filter on a MeshSet. Returns its result, and the new id of each layer that was replaced."""
    real: dict[int, int] = {}

    def commit(doc: Document) -> dict[int, int]:
        real.update(
            {i: write_layer(ms, layer, i, doc.lent.get(i)) for i, layer in sorted(doc.changes.items())}
        )
        if ms.mesh_number():
            ms.set_current_mesh(real.get(doc.current_id, doc.current_id))
        return real

    applied = session_of(ms).apply(step, doc := lend(ms), commit)
    for warning in applied.warnings:
        warnings.warn(warning, ReviewWarning, stacklevel=3)
    return applied.shown, {old: new for old, new in real.items() if old in doc.lent and old != new}


@cache
def as_function(spec: Filter) -> Callable[..., Result]:
    """The filter as users call it: a function of a MeshSet, and a method of `shapefilters.MeshSet`."""

    def function(ms: Any, **values: Any) -> Result:
        if hasattr(ms, spec.name):
            return ms.apply_filter(spec.name, **values)
        return run_filter(ms, Step(spec.name, values))[0]

    _, *declared = inspect.signature(spec.function).parameters.values()
    first = inspect.Parameter("ms", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    vars(function)["__signature__"] = inspect.Signature([first, *declared])
    function.__name__ = function.__qualname__ = spec.name
    function.__doc__ = spec.function.__doc__
    return function
