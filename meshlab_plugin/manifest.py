"""The file from which the bridge builds its menu entries and dialogs."""

import hashlib
import html
import json
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from shapefilters.core.errors import ShapeFiltersError
from shapefilters.io.text import replacing
from shapefilters.meshlab_plugin.labels import browse_for, field_label, menu_group, menu_label, menu_order
from shapefilters.meshlab_plugin.pipelines import pipeline_filters
from shapefilters.registry import Filter, filters
from shapefilters.session.steps import as_param

BRIDGE = Path(__file__).with_name("bridge")

# MeshLab's submenu for each verb, where its own such filters stand. The rest go with the layer filters.
_CLASSES = {
    "meshing_": "Remeshing",
    "generate_": "Remeshing",
    "compute_coord_": "Smoothing",
    "compute_matrix_": "Normal",
    "compute_": "Measure",
    "get_": "Measure",
    "load_": "MeshCreation",  # The only submenu that is open in an empty project.
    "run_virtual_cohort": "MeshCreation",
}


@cache
def entries() -> Mapping[str, Filter]:
    """All that the menu offers, by name: the pipelines, and then the filters by topic."""
    listed = [*pipeline_filters(), *sorted(filters().values(), key=menu_order)]
    return {spec.name: spec for spec in listed}


def _html(text: str | None) -> str:
    """MeshLab reads help as HTML. Docstrings put names in backticks."""
    parts = html.escape(" ".join((text or "").split()), quote=False).split("`")
    return "".join(f"<tt>{part}</tt>" if i % 2 else part for i, part in enumerate(parts))


def _entry(spec: Filter) -> dict[str, Any]:
    paragraphs = [spec.help.short_description, *(spec.help.long_description or "").split("\n\n")]
    parameters = [
        {key: as_param(p, p.default).attributes[key] for key in ("name", "type", "value")}
        | {
            "choices": list(p.choices),
            "help": _html(p.help),
            "label": field_label(spec, p),
            "browse": browse_for(p),
        }
        for p in spec.parameters.values()
    ]
    return {
        "name": spec.name,
        "title": spec.menu_name,
        "group": menu_group(spec),
        "label": menu_label(spec),
        "class": next((name for verb, name in _CLASSES.items() if spec.name.startswith(verb)), "Layer"),
        "help": "<br><br>".join(_html(text) for text in paragraphs if text),
        "parameters": parameters,
    }


def current() -> dict[str, Any]:
    """The manifest for this Python and this version of the package."""
    sources = b"".join(path.read_bytes() for path in sorted(BRIDGE.iterdir()) if path.is_file())
    return {
        "python": sys.executable,
        # -P keeps modules in MeshLab's working folder, which is the user's data, from being imported.
        "arguments": ["-P", "-m", "shapefilters.meshlab_plugin.worker"],
        "bridge": hashlib.sha256(sources).hexdigest(),
        "entries": [_entry(spec) for spec in entries().values()],
    }


def read(path: Path) -> dict[str, Any]:
    """The installed manifest; empty if it is missing or damaged."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError):
        return {}


def write(path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(current(), indent=1))


def refresh(path: Path) -> list[str]:
    """Bring the manifest up to date with an upgraded package. Returns what the user should know of that."""
    installed, wanted = read(path), current()
    if installed.get("bridge") != wanted["bridge"]:
        raise ShapeFiltersError(
            "The plugin was built by another version of shapefilters. "
            "Run 'shapefilters plugin install', and restart MeshLab."
        )
    if installed.get("entries") == wanted["entries"]:
        return []
    write(path)
    return ["The filters have changed since the menu was made. Restart MeshLab to see them."]
