"""Imports point one way, downward, and the slow ones wait until they are needed."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDERS = ["filters/core", "filters/io", "filters", "pipelines", "meshlab_plugin"]
PACKAGES = [
    "shapefilters.core",
    "shapefilters.io",
    "shapefilters",
    "shapefilters.pipelines",
    "shapefilters.meshlab_plugin",
]
SOURCES = sorted(
    path.relative_to(ROOT).as_posix() for folder in FOLDERS[2:] for path in (ROOT / folder).rglob("*.py")
)


def level(name, prefixes, separator):
    fitting = [prefix for prefix in prefixes if f"{name}{separator}".startswith(prefix + separator)]
    return prefixes.index(max(fitting, key=len)) if fitting else None


def imports(source):
    for node in ast.walk(ast.parse((ROOT / source).read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", FOLDERS)
def test_no_module_imports_a_higher_level(folder):
    own = FOLDERS.index(folder)
    upward = [
        (source, name)
        for source in SOURCES
        if level(source, FOLDERS, "/") == own
        for name in imports(source)
        if (level(name, PACKAGES, ".") or 0) > own
    ]
    assert not upward


def test_the_core_needs_only_numpy_scipy_and_numba_beside_its_optional_back_ends():
    used = {
        name.partition(".")[0]
        for source in SOURCES
        if source.startswith("filters/core")
        for name in imports(source)
    }
    assert used - sys.stdlib_module_names <= {"shapefilters", "numpy", "scipy", "numba", "torch", "triton"}


def test_a_command_starts_without_the_libraries_that_few_filters_need():
    code = "import sys, shapefilters.pipelines.commands as c; c.reference.overview(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    slow = {"pandas", "sklearn", "formulaic", "torch", "trimesh", "vtkmodules", "nibabel", "distributed"}
    slow |= {"scipy.stats", "scipy.interpolate", "scipy.optimize", "scipy.signal", "scipy.ndimage"}
    assert not slow & set(loaded.split())
