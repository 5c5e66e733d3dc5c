"""The built-in pipelines as menu entries, which hand the open layers to the runner."""

import itertools
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from shapefilters.core.errors import BadInput
from shapefilters.document import Document, MeshId
from shapefilters.io.text import file_name_for
from shapefilters.layers import Layer
from shapefilters.parameters import InputFile, OutputFile, Parameter
from shapefilters.pipelines import store
from shapefilters.pipelines.cohort import Cohort
from shapefilters.pipelines.folder import OtherCases
from shapefilters.pipelines.inputs import find_inputs
from shapefilters.pipelines.plan import (
    built_in_pipelines,
    load_pipeline,
    mesh_roles,
    split_settings,
    with_settings,
)
from shapefilters.registry import Filter, Result

_HELP = """Run the pipeline `{name}` on {layers}, as `shapefilters run` does on files.

The report, tables and meshes go to a folder. The results come back as new layers, and the
inputs are hidden but not changed.
"""


@dataclass(frozen=True, eq=False)
class _Pipeline(Filter):
    roles: tuple[str, ...] = ()
    on_model: bool = False  # Whether its input is a model's file, and no layer.

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        folder = OutputFile(f"{self.name.removeprefix('run_')}_results")
        parameters = [
            *(
                Parameter(f"{role}mesh", MeshId, MeshId(place), f"The layer that is '{role}'.")
                for place, role in enumerate(self.roles)
            ),
            *[Parameter("model", InputFile, InputFile(""), "A run's `model.h5`.")] * self.on_model,
            Parameter(
                "out",
                OutputFile,
                folder,
                "The folder for the results. If it holds others, a number is added to its name.",
            ),
            Parameter("set", str, "", "Values as NAME=VALUE or FILTER.NAME=VALUE, with spaces between them."),
            Parameter("metadata", InputFile, InputFile(""), "A CSV or xlsx table with a row for each case."),
        ]
        return {p.name: p for p in parameters if not (self.on_model and p.name == "metadata")}


def _as_files(layers: list[Layer], folder: Path) -> list[Path]:
    """The runner reads its cases from files. These keep matrices, selections and picked points."""
    paths = [folder / file_name_for(layer.name) for layer in layers]
    if len(set(paths)) < len(paths):
        raise BadInput("The pipeline needs different layers, each with a name of its own.")
    for path, layer in zip(paths, layers, strict=True):
        store.save(path, replace(layer, visible=True))
    return paths


def _results(cohort: Cohort, roles: tuple[str, ...]) -> list[Layer]:
    """The layers that a run added to a pair; or else each case's last layer, and those of the cohort."""
    layers = []
    for case in (case for case in cohort.cases if case.active):
        if roles:
            layers += [case.scene.layer(i, cohort.folder.work) for i in case.scene.layers if i >= len(roles)]
        else:
            layers.append(replace(cohort.current_layer(case), name=f"{case.source.name} result"))
    return [*layers, *cohort.shared.values()]


def _show(doc: Document, layers: list[Layer]) -> None:
    """Add layers. They lie on one another, so one surface is left visible: a case's map, or the first map."""
    maps = [layer for layer in layers if layer.colors is not None and layer.edges is None]
    shown = min(maps, key=lambda layer: not layer.case, default=layers[-1])
    for layer in layers:
        visible = layer is shown or (layer.edges is not None and layer.visible)
        doc.add(replace(layer, visible=visible), make_current=layer is shown)


def _folders(out: Path, *, reusing: bool) -> Iterator[Path]:
    """Where results may go: `out`, `out_2` and so on. Unless `reusing`, only where no run has been."""
    for number in itertools.count(1):
        folder = out.with_name(f"{out.name}_{number}") if number > 1 else out
        if reusing or not (folder / "run.json").exists():
            yield folder


def _pipeline(name: str) -> Filter:
    first, *_ = listed = load_pipeline(name)
    roles, on_model = mesh_roles(listed), first.cohort and "model" in first.declaration.parameters
    of_cohort = not (roles or on_model)

    def function(doc: Document, **values: Any) -> Result:
        from shapefilters.pipelines.runner import run  # With its reports, it would slow the worker's start.

        try:
            steps = with_settings(load_pipeline(name), split_settings(values["set"]))
        except ValueError as error:
            raise BadInput(str(error).removeprefix("--")) from None
        if on_model and not values["model"]:
            raise BadInput("Choose the model's file, which is model.h5 in the folder of its run.")
        ids = list(doc.cohort(at_least=1)) if of_cohort else [values[f"{role}mesh"] for role in roles]
        out, table = Path(values["out"]).expanduser().resolve(), values.get("metadata")
        with tempfile.TemporaryDirectory() as scratch:
            files = _as_files([doc[i] for i in ids], Path(scratch)) or [Path(values["model"]).expanduser()]
            inputs = find_inputs(files, roles, Path(table).expanduser() if table else None)
            inputs = replace(inputs, sources=[replace(each, stored=not on_model) for each in inputs.sources])
            # A cohort's stored work is worth reusing. A patient's next visit must not erase the last.
            for folder in _folders(out, reusing=of_cohort):
                with suppress(OtherCases):
                    summary = run(steps, inputs, folder, name=name, progress=doc.on_progress)
                    break
        if summary.error or summary.exit_status == 2:
            reasons = [f"{row['name']}: {row['reason']}" for row in summary.rows if row["status"] != "ok"]
            raise BadInput("\n".join([summary.error, *reasons]))
        for mesh_id in ids:
            doc[mesh_id] = replace(doc[mesh_id], visible=False)
        _show(doc, _results(summary.cohort, roles))
        doc.side |= summary.cohort.side
        doc.findings |= {case.source.name: case.findings for case in summary.cohort.cases}
        tests = {key: rows for key, rows in summary.cohort.results.items() if key == "tests" and rows}
        return {"results": str(summary.folder), **tests, "notes": " ".join(summary.notes)}

    function.__name__ = f"run_{name}"
    given = "the visible layers" if of_cohort else "two layers" if roles else "a saved model"
    function.__doc__ = _HELP.format(name=name, layers=given)
    return _Pipeline(function, f"Pipeline {name}", cohort=not roles, roles=roles, on_model=on_model)


def pipeline_filters() -> list[Filter]:
    return [_pipeline(name) for name in built_in_pipelines()]
