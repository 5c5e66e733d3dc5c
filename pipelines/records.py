"""`cases.csv`, and `run.json`, which people send on and so holds no absolute path."""

import json
import math
import numbers
import os
import platform
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from shapefilters.findings import Confidential
from shapefilters.io.tables import write_table
from shapefilters.pipelines.cohort import Case, Cohort
from shapefilters.pipelines.inputs import Inputs
from shapefilters.pipelines.store import file_hash

FORMAT_VERSION = 2
_LIBRARIES = ("shapefilters", "numpy", "scipy", "numba", "pymeshlab", "vtk", "h5py")
_LARGEST_ARRAY = 16  # A matrix is worth recording; a loss curve or a map is not.
_ON_THE_TABLE = {True: "Included by the table.", False: "Excluded by the table.", None: ""}


def _columns(figures: Mapping[str, Any]) -> dict[str, Any]:
    """The scalars, and each part of the triples."""
    columns: dict[str, Any] = {}
    for name, value in figures.items():
        if isinstance(value, bool | np.bool_):
            columns[name] = "yes" if value else "no"
        elif isinstance(value, str | numbers.Real):
            columns[name] = value
        elif isinstance(value, np.ndarray) and value.shape == (3,):
            columns |= {f"{name}_{place}": part for place, part in enumerate(value, 1)}
    return columns


def case_rows(cases: Sequence[Case], inputs: Inputs) -> list[dict[str, Any]]:
    """The rows of `cases.csv`: the verdict, the figures, and then the user's own columns."""
    titles = {key: title for table in inputs.tables for key, title in table.titles.items()}
    rows: list[dict[str, Any]] = []
    for case in cases:
        reason = " ".join(filter(None, [case.findings.reason, _ON_THE_TABLE[case.source.include]]))
        verdict = {"name": case.source.name, "status": case.findings.status, "reason": reason}
        rows.append(verdict | _columns(case.findings.figures | {"included": case.included}) | verdict)
    ours = list(dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row))
    ours.sort(key=lambda name: name == "included")  # It marks where the user's columns begin.
    return [
        {name: row.get(name) for name in ours}
        | {"table_" * (k in ours) + titles.get(k, k): cell for k, cell in case.source.metadata.items()}
        for case, row in zip(cases, rows, strict=True)
    ]


def _plain(value: Any) -> Any:
    """A value as JSON holds it; None for what is too large or is no data."""
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist()) if value.size <= _LARGEST_ARRAY else None
    if isinstance(value, Mapping):
        return {str(key): plain for key, item in value.items() if (plain := _plain(item)) is not None}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Confidential) or (isinstance(value, float) and not math.isfinite(value)):
        return None
    return value if isinstance(value, str | int | float) else str(value) if isinstance(value, Path) else None


class Shortener:
    """Leaves the folders out of the paths in a text, or in all texts of a record."""

    def __init__(self, paths: Iterable[Path]) -> None:
        forms = [form for path in paths for form in (path.absolute(), path.resolve())]
        forms += [Path.home() / "_", Path.cwd() / "_", Path(tempfile.gettempdir(), "_")]
        folders = {f"{folder}{os.sep}" for form in forms for folder in form.parents[:-1]}
        # The longest first. An error's text may have doubled the backslashes.
        known = [re.escape(f).replace(r"\\", r"\\+") for f in sorted(folders, key=len, reverse=True)]
        self._folders = re.compile(rf"""(?<=File ")[^"\n]*[\\/]|(?<![\w.])(?:{"|".join(known)})""")

    def __call__(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self(item) for item in value]
        return self._folders.sub("", value) if isinstance(value, str) else value


def run_record(cohort: Cohort, inputs: Inputs, **facts: Any) -> dict[str, Any]:
    """The content of `run.json`."""
    cases = {
        case.source.name: {
            "files": [{"path": p, "sha256": h} for p, h in zip(case.source.files, case.hashes, strict=True)],
            "status": case.findings.status,
            "seconds": case.seconds,
            "reused_tasks": case.reused,
            "arrays": {k: v for k, v in case.findings.figures.items() if isinstance(v, np.ndarray)},
            "traceback": case.trace or None,
        }
        for case in cohort.cases
    }
    versions = {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
    record = {
        "format_version": FORMAT_VERSION,
        "versions": versions,
        **facts,
        "tables": [{"path": t.path, "sha256": file_hash(t.path)} for t in inputs.tables if t.path],
        "notes": inputs.shareable_notes + cohort.notes,
    }
    return _plain(record | {"traceback": cohort.trace or None, "stages": cohort.stages, "cases": cases})


def write_records(folder: Path, rows: list[dict[str, Any]], record: dict[str, Any]) -> None:
    write_table(folder / "cases.csv", rows)
    (folder / "run.json").write_text(json.dumps(record, indent=1) + "\n")
