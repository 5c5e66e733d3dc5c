"""Keeping a run's intermediate results on disk, under keys that change whenever the result would."""

import hashlib
import pickle
from dataclasses import is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from shapefilters import core, pipelines
from shapefilters.core.errors import ShapeFiltersError
from shapefilters.io.text import replacing

_PLAIN_DATA = {
    *("_frombuffer", "_reconstruct", "asarray", "dtype", "ndarray", "scalar", "csr_array", "csc_array"),
    *("Path", "PosixPath", "WindowsPath"),
}
_NARROWER = {np.dtype(np.int64): (np.uint16, np.int32), np.dtype(np.float64): (np.float32,)}
_SMALL_ARRAY = 1000


class _DataOnly(pickle.Unpickler):
    """A run's folder may come from anyone, so what is loaded from it can be data alone."""

    def find_class(self, module: str, name: str) -> Any:
        package = module.partition(".")[0]
        if package in ("numpy", "scipy", "pathlib") and name in _PLAIN_DATA:
            return super().find_class(module, name)
        if package == "shapefilters" and "." not in name:
            found = super().find_class(module, name)
            ours = isinstance(found, type) and found.__module__ == module
            if ours and (is_dataclass(found) or issubclass(found, tuple | int | str | ShapeFiltersError)):
                return found
        raise pickle.UnpicklingError(f"{module}.{name} is not data")


class _Compact(pickle.Pickler):
    """Keeps large arrays in the narrowest type that holds them exactly, which halves a mesh."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is not np.ndarray or value.size < _SMALL_ARRAY:
            return NotImplemented
        for narrow in _NARROWER.get(value.dtype, ()):
            with np.errstate(over="ignore"):
                if np.array_equal(packed := value.astype(narrow), value, equal_nan=True):
                    return np.asarray, (packed, value.dtype)
        return NotImplemented


def save(path: Path, value: Any) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        _Compact(file, protocol=5).dump(value)


def load(path: Path) -> Any:
    with path.open("rb") as file:
        return _DataOnly(file).load()


def file_hash(path: Path) -> str:
    """A file's SHA-256; empty if it cannot be read."""
    try:
        if not path.is_file():  # A pipe or a device may never end.
            return ""
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


@cache
def _code_version() -> list[str]:
    folders = Path(core.__file__).parents[1], Path(pipelines.__file__).parent
    return [file_hash(path) for folder in folders for path in sorted(folder.rglob("*.py"))]


def key_from(*parts: object) -> str:
    """A name for the result of this code on these inputs."""
    return hashlib.sha256(repr((_code_version(), parts)).encode()).hexdigest()[:32]
