"""Reading and writing whole files."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from shapefilters.core.errors import BadInput, ShapeFiltersError
from shapefilters.io import limits


class LibraryFault(ShapeFiltersError):
    """A library that reads files does not work here. That says nothing about the file."""


@contextmanager
def reading(path: str | Path, kind: str) -> Iterator[None]:
    """Turn what a reader raises into a message that names the file. A reader's ValueError says the cause.

    Any other error may as well be a library's, so it is quoted and the file is not called damaged.
    """
    remedy = "reinstall shapefilters with `pip install --upgrade --force-reinstall`"
    try:
        with np.errstate(all="ignore"):  # Repair Surface drops the vertices that are not finite.
            yield
    except BadInput:
        raise
    except MemoryError:
        raise BadInput(f"{path}: it does not fit in this computer's memory.") from None
    except (ImportError, LibraryFault) as error:
        fault = f"the library that reads {kind} does not work here ({error})"
        raise LibraryFault(f"{path}: {fault}. To mend that, {remedy}.") from error
    except Exception as error:
        cause = str(error).rstrip(".!")
        if not isinstance(error, ValueError):
            cause = f"its reader stopped with {type(error).__name__} ({cause[:200]}). "
            cause += f"If other programs open it, {remedy}"
        raise BadInput(f"{path}: the file cannot be read as {kind}: {cause}.") from error


def read_bytes(path: str | Path, limit: int = limits.FILE_BYTES) -> bytes:
    """The content of a file that must exist, hold something, and have at most `limit` bytes."""
    try:
        size = Path(path).stat().st_size
        if not Path(path).is_file():  # A pipe or a device may never end.
            raise BadInput(f"{path}: this is not an ordinary file.")
        if size > limit:
            raise BadInput(f"{path}: the file is larger than the limit of {limit // limits.MEGABYTE:,} MB.")
        data = Path(path).read_bytes()
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}.") from None
    except MemoryError:
        raise BadInput(f"{path}: it does not fit in this computer's memory.") from None
    if not data:
        raise BadInput(f"{path}: the file is empty.")
    return data


def read_text(path: str | Path) -> str:
    """The text of a file as editors and spreadsheets save it: UTF-8, UTF-16 or Western Windows."""
    from bs4.dammit import UnicodeDammit

    data = read_bytes(path, limits.TEXT_BYTES)
    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


def file_name_for(name: str) -> str:
    """A case's or layer's name, made safe as one part of a path on any system."""
    return re.sub(r"(?i)[/\\:*?\"<>|\x00-\x1f]|^\.|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))", "_", name)


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """A scratch path that becomes `path` once it is written whole, so no half-written file is ever seen."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.urandom(6).hex()}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
