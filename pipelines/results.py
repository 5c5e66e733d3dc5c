"""A run as an object: started from Python, or opened from its folder."""

import json
import math
import os
import warnings
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shapefilters.catalog.models.corresponded import Size
from shapefilters.core.arrays import Faces, Floats, Mask
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.findings import Findings
from shapefilters.io.models import Study, read_model
from shapefilters.io.tables import TableSource, key_of, read_written_table
from shapefilters.io.text import read_text
from shapefilters.layers import Frame, Layer
from shapefilters.pipelines.folder import OutputFolder
from shapefilters.pipelines.inputs import find_inputs
from shapefilters.pipelines.model_shapes import ModelShapes, read_model_shapes
from shapefilters.pipelines.plan import load_pipeline, mesh_roles, with_settings
from shapefilters.pipelines.records import FORMAT_VERSION
from shapefilters.session.adapter import ReviewWarning, session_of, write_layer

if TYPE_CHECKING:
    from pandas import DataFrame

    from shapefilters.session.meshset import MeshSet


class Run:
    """The results in a run's folder. Of N included cases with n vertices each."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser().resolve()
        OutputFolder(self.folder).recover()
        if not (path := self.folder / "run.json").is_file():
            raise BadInput(f"{folder} is no run's folder: it has no run.json.")
        try:
            self.record: dict[str, Any] = json.loads(read_text(path))
            version = int(self.record["format_version"])
        except (ValueError, KeyError, TypeError):
            raise BadInput(f"{path}: the file is damaged.") from None
        if version > FORMAT_VERSION:
            raise BadInput(f"{folder} has format version {version}, from a later shapefilters. Upgrade it.")
        # Read at once, since a later run into the folder must not change this one's answers.
        cases = self.table("cases.csv")
        if not {"name", "reason", "included"} <= set(cases):
            raise BadInput(f"{self.folder / 'cases.csv'} has lost columns. Run the same command again.")
        self.cases = cases.assign(
            reason=cases["reason"].astype(str).where(cases["reason"].notna(), "")
        ).set_index("name")
        self._stamp = path.stat().st_mtime_ns

    def __repr__(self) -> str:
        return f"<Run of {len(self.cases)} cases in {self.folder}>"

    def table(self, name: str) -> "DataFrame":
        """One of the run's tables, such as "tests.csv"."""
        return read_written_table(self.folder / name, text=("name", "reason"))

    @cached_property
    def _model(self) -> ModelShapes:
        if (self.folder / "run.json").stat().st_mtime_ns != self._stamp:
            raise BadInput(f"Another run has replaced this one in {self.folder}. Open it again.")
        return read_model_shapes(self.folder, self.record["format_version"])

    @property
    def names(self) -> list[str]:
        """The included cases, in the order of `shapes`, `observed`, `scores` and `fields`."""
        if (self.folder / "model.h5").exists() or (self.folder / "model_shapes.npz").exists():
            return self._model.names
        return list(self.cases.index[self.cases["included"] == "yes"])

    @property
    def shapes(self) -> Floats:
        """(N, n, 3) vertices: mirrored, scaled and superimposed as the model saw them."""
        return self._model.shapes

    @property
    def faces(self) -> Faces:
        """(m, 3) triangles, which all shapes share."""
        return self._model.faces

    @property
    def observed(self) -> Mask:
        """(N, n), false where a case does not show a vertex."""
        return self._model.observed

    @property
    def fields(self) -> dict[str, Floats]:
        """The inputs' values per vertex, each (N, n), by name."""
        return self._model.fields

    @property
    def scores(self) -> "DataFrame":
        """Each included case's score on each mode."""
        from pandas import DataFrame, Index

        modes = [f"pc{mode + 1}" for mode in range(self._model.scores.shape[1])]
        return DataFrame(self._model.scores, Index(self.names, name="name"), modes)

    def meshset(self) -> "MeshSet":
        """The shapes as layers, with their figures, their rows of your table, and the run's model."""
        from shapefilters.session.meshset import MeshSet

        ms, model, last = MeshSet(), self._model, list(self.cases).index("included")
        frame = Frame(model.unit, "mm" if model.unit else "", resized=model.scaled)
        cells = read_written_table(self.folder / "cases.csv", text=None).astype(object)
        cells = cells.where(cells.notna(), "").set_index("name")
        for k, name in enumerate(model.names):
            row = {
                key_of(title).removeprefix("table_"): cell
                for title, cell in cells.loc[name][last + 1 :].items()
            }
            layer = Layer(name, Mesh(model.shapes[k], model.faces), frame=frame, case=name, metadata=row)
            if model.scaled:
                layer = layer.with_side(Size(math.nan if model.sizes is None else float(model.sizes[k])))
            values = {key: field[k] for key, field in model.fields.items()}
            values |= {} if model.observed.all() else {"observed": model.observed[k].astype(float)}
            write_layer(ms, layer.with_file_values(values))
            figures = self.cases.loc[name][2:last].dropna().to_dict()
            session_of(ms).findings[name] = Findings(figures)
        if (self.folder / "model.h5").exists():
            session_of(ms).side[Study] = read_model(self.folder / "model.h5")
        return ms


def open_run(folder: str | Path) -> Run:
    """The results in the folder of a run, of this release or an earlier one."""
    return Run(folder)


def _as_text(value: Any) -> str:
    return (
        str(value) if isinstance(value, str) or not isinstance(value, Iterable) else ",".join(map(str, value))
    )


def run_pipeline(
    pipeline: str | Path,
    inputs: "TableSource | Iterable[str | Path]",
    out: str | Path,
    *,
    metadata: "TableSource | None" = None,
    values: Mapping[str, Any] | None = None,
    replace: bool = False,
    scheduler: str = "",
) -> Run:
    """Do what `shapefilters run` does, and open the results.

    `inputs` is a folder, a file, a list of them, or a table of pairs. `values` holds what `--set` takes.
    Tables may be DataFrames. A run that stops raises an error, and cases that are not ok raise a
    `ReviewWarning`.
    """
    from shapefilters.pipelines.runner import run

    steps = with_settings(
        load_pipeline(str(pipeline)), [f"{k}={_as_text(v)}" for k, v in (values or {}).items()]
    )
    single = isinstance(inputs, str | os.PathLike) or hasattr(inputs, "columns")
    listed: Any = [inputs] if single else inputs
    given = [each if hasattr(each, "columns") else Path(each).expanduser() for each in listed]
    found = find_inputs(given, mesh_roles(steps), metadata)
    summary = run(
        steps, found, Path(out).expanduser(), name=str(pipeline), scheduler=scheduler, replace=replace
    )
    reasons = [f"{row['name']}: {row['reason']}" for row in summary.rows if row["status"] != "ok"]
    if not summary.finished:
        stop = summary.error or "Every case failed."
        raise BadInput("\n".join([stop, *reasons, f"What the run made is in {summary.folder}."]))
    for message in (*reasons, *found.notes):
        warnings.warn(message, ReviewWarning, stacklevel=2)
    return Run(summary.folder)
