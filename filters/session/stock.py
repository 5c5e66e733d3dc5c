"""MeshLab's own filters: their names, and their values as scripts hold them."""

import json
import keyword
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from shapefilters.core.errors import BadInput, ShapeFiltersError
from shapefilters.parameters import Parameter, suggestion

Attributes = Mapping[str, str]  # One parameter, as its XML attributes.

# These write or upload files, or open others by name. A script from a colleague must do neither.
_TOUCHES_FILES = re.compile(
    r"^(save|load|nxs|export)_|raster|camera|texmap|_to_texture|set_texture|by_grammar|reconstruction_vcg"
)
_NEEDS_A_SCREEN = re.compile(r"_gpu$|^get_depth_complexity$")  # Without one, they abort the process.
_NEEDS_LIBRARIES = (
    "PyMeshLab needs system libraries that are missing. "
    "On Debian or Ubuntu, run: sudo apt-get install libgl1 libopengl0"
)

# Filters that MeshLab 2020.09 saves under another name: today's name and, where two became one, its method.
FORMER_NAMES = {
    "Define New Per Face Attribute": ("compute_new_custom_scalar_attribute_per_face", ""),
    "Define New Per Vertex Attribute": ("compute_new_custom_scalar_attribute_per_vertex", ""),
    "Re-Orient all faces coherentely": ("meshing_re_orient_faces_coherently", ""),
    "Remove T-Vertices by Edge Collapse": ("meshing_remove_t_vertices", "0"),
    "Remove T-Vertices by Edge Flip": ("meshing_remove_t_vertices", "1"),
    "Repair non Manifold Edges by removing faces": ("meshing_repair_non_manifold_edges", "0"),
    "Repair non Manifold Edges by splitting vertices": ("meshing_repair_non_manifold_edges", "1"),
    "Select Visible Points": ("compute_selection_of_visible_convex_hull_per_vertex", ""),
    "Simplfication: Edge Collapse for Marching Cube meshes": (
        "meshing_decimation_edge_collapse_for_marching_cube_meshes",
        "",
    ),
    "Smooths normals on a point sets": ("apply_normal_point_cloud_smoothing", ""),
}
# Parameters that it saves and that are gone, with the value at which they did nothing.
FORMER_DEFAULTS = {
    ("meshing_decimation_clustering", "selected", "false"),
    ("compute_iso_parametrization", "absloadname", ""),
    ("compute_iso_parametrization", "abssavename", ""),
}


@cache
def load_pymeshlab() -> ModuleType:
    """PyMeshLab, checked: without libOpenGL it imports, but lacks most of its filters."""
    try:
        import pymeshlab
    except ImportError as error:
        raise ShapeFiltersError(f"{_NEEDS_LIBRARIES} ({error})") from None
    if "meshing_isotropic_explicit_remeshing" not in pymeshlab.filter_list():
        raise ShapeFiltersError(_NEEDS_LIBRARIES)
    return pymeshlab


@cache
def stock_names() -> dict[str, str]:
    """PyMeshLab's name for each menu name. It has no call that tells them."""
    return json.loads(Path(__file__).with_name("stock_names.json").read_text("utf-8"))


def python_key(name: str) -> str:
    """PyMeshLab's name for a parameter of a script."""
    key = name.strip().lower().replace(" ", "_")
    return f"{key}_" if keyword.iskeyword(key) else key


def recorded(saved: Attributes, passed: Any) -> dict[str, str]:
    """A parameter as PyMeshLab saved it, but with all of its digits, and so that any MeshLab reads it."""
    exact = {}
    if saved["type"] in ("RichPosition", "RichDirection"):
        exact["type"] = "RichPoint3f"
    if isinstance(passed, np.ndarray | list | tuple):
        exact |= dict(zip(_parts(np.size(passed)), map(str, np.ravel(passed).tolist()), strict=True))
    elif isinstance(passed, float) and saved["type"] in ("RichFloat", "RichDynamicFloat"):
        exact["value"] = str(passed)
    elif isinstance(passed, load_pymeshlab().PureValue):
        exact["value"] = str(passed.value())
    return {**saved, **exact}


def _parts(size: int) -> list[str]:
    """The attributes that hold a point's or a matrix's numbers."""
    return list("xyz") if size == 3 else [f"val{i}" for i in range(size)]


@cache
def _sample() -> Any:
    """A MeshSet on which every filter can tell its parameters."""
    ms = load_pymeshlab().MeshSet()
    ms.create_cube()
    ms.compute_scalar_by_function_per_face()
    ms.compute_scalar_by_function_per_vertex()
    return ms


def defaults(name: str) -> dict[str, Any]:
    """A stock filter's parameters, with defaults that show their types."""
    if _TOUCHES_FILES.search(name):
        raise BadInput(f"A script may not run {name}, which opens, writes or uploads files.")
    if _NEEDS_A_SCREEN.search(name):
        raise BadInput(f"{name} draws with OpenGL, so it runs only in MeshLab's window.")
    if name not in load_pymeshlab().filter_list():  # Its plugin did not load.
        raise ShapeFiltersError(_NEEDS_LIBRARIES)
    return _sample().filter_parameter_values(name)


def _readings(key: str, default: Any, given: Attributes) -> list[Any]:
    """What the attributes may stand for. The default's type leaves open enums and lengths."""
    pymeshlab = load_pymeshlab()

    def read(kind: type, text: str) -> Any:
        return Parameter(key, kind, default, "").check(text)

    if isinstance(default, pymeshlab.Color):
        return [pymeshlab.Color(*(read(int, given.get(channel, "255")) for channel in "rgba"))]
    if isinstance(default, np.ndarray):
        numbers = [read(float, given.get(part, "")) for part in _parts(default.size)]
        return [np.reshape(numbers, default.shape)]
    text = given.get("value", "")
    if isinstance(default, float):
        if text.strip().endswith("%"):
            return [pymeshlab.PercentageValue(read(float, text.strip()[:-1]))]
        number = math.inf if text == "inf" else read(float, text)
        return [number, pymeshlab.PureValue(number)]
    if type(default) is int and not re.fullmatch(r"\s*-?\d+\s*", text):
        return [text]
    return [read(type(default), text)]


def is_layer_id(key: str, value: Any) -> bool:
    """Whether a stock filter's value names a layer. PyMeshLab shows it as any other integer."""
    return type(value) is int and key.endswith(("mesh", "point_cloud"))


def argument(name: str, key: str, given: Attributes) -> Any:
    """The value that PyMeshLab takes for one parameter of a stock filter."""
    known = defaults(name)
    if key.endswith("filename") and given.get("value"):
        raise BadInput(f"A script may not set '{key}' of {name}, which opens a file.")
    if key not in known:
        raise BadInput(f"{name} has no parameter '{key}'.{suggestion(key, known)}")
    for value in _readings(key, known[key], given):
        if is_layer_id(key, value):
            return value  # Only the real layers can tell whether it exists.
        try:
            with suppress(RuntimeError, TypeError, load_pymeshlab().PyMeshLabException):
                _sample().filter_parameter_values(name, **{key: value})
                return value
        except load_pymeshlab().InvalidEnumException as error:
            raise BadInput(f"'{key}' of {name} cannot be {given['value']!r}. {error}") from None
    raise BadInput(f"'{key}' of {name} cannot be {given.get('value', '')!r}.")
