"""MeshLab and PyMeshLab filters that align, register and statistically compare anatomical surfaces.

Each filter is a function of this module that takes a `pymeshlab.MeshSet`, and a method of
`shapefilters.MeshSet`. They load on first use, so `shapefilters.core` needs no PyMeshLab.
"""

from importlib import import_module
from typing import Any

_PUBLIC = {
    "MeshSet": "session.meshset",
    "Run": "pipelines.results",
    "open_run": "pipelines.results",
    "run_pipeline": "pipelines.results",
    "ShapeFiltersError": "core.errors",
    "ReviewWarning": "session.adapter",
    "BadInput": "core.errors",
    "DegenerateInput": "core.errors",
}
_VERBS = ("apply_", "compute_", "generate_", "get_", "load_", "meshing_", "save_", "set_")


def __getattr__(name: str) -> Any:
    if name in _PUBLIC:
        return getattr(import_module(f"shapefilters.{_PUBLIC[name]}"), name)
    if name == "__version__":
        return import_module("importlib.metadata").version("shapefilters")
    if name.startswith(_VERBS) and (spec := import_module("shapefilters.registry").filters().get(name)):
        return import_module("shapefilters.session.adapter").as_function(spec)
    raise AttributeError(f"module 'shapefilters' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_PUBLIC, *import_module("shapefilters.registry").filters()]
