"""The built-in pipelines as menu entries, which hand the open layers to the runner."""

import itertools
import tempfile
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

The report, tables and meshes go to the folder `out`. The results come back as new layers, and the
inputs are hidden but not changed.
"""


@dataclass(frozen=True, eq=False)
class _Pipeline(Filter):
    roles: tuple[str, ...] = ()

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        folder = OutputFile(f"{self.name.removeprefix('run_')}_results")
        parameters = [
            *(
                Parameter(f"{role}mesh", MeshId, MeshId(place), f"The layer that is '{role}'.")
                for place, role in enumerate(self.roles)
            ),
            Parameter(
                "out",
                OutputFile,
                folder,
                "The folder for the results. If it holds other cases', a number is added to its name.",
            ),
            Parameter("set", str, "", "Values as NAME=VALUE or FILTER.NAME=VALUE, with spaces between them."),
            Parameter("metadata", InputFile, InputFile(""), "A CSV or xlsx table with a row for each case."),
        ]
        return {parameter.name: parameter for parameter in parameters}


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
    """Add layers. They lie on one another, so of the surfaces only the first colour map is left visible."""
    shown = next((layer for layer in layers if layer.colors is not None and layer.edges is None), layers[-1])
    for layer in layers:
        visible = layer is shown or layer.edges is not None
        doc.add(replace(layer, visible=visible), make_current=layer is shown)


def _pipeline(name: str) -> Filter:
    roles = mesh_roles(load_pipeline(name))

    def function(doc: Document, **values: Any) -> Result:
        from shapefilters.pipelines.runner import run  # With its reports, it would slow the worker's start.

        try:
            steps = with_settings(load_pipeline(name), split_settings(values["set"]))
        except ValueError as error:
            raise BadInput(str(error).removeprefix("--")) from None
        ids = [values[f"{role}mesh"] for role in roles] or list(doc.cohort(at_least=1))
        out, table = Path(values["out"]).expanduser(), values["metadata"]
        with tempfile.TemporaryDirectory() as scratch:
            files = _as_files([doc[i] for i in ids], Path(scratch))
            inputs = find_inputs(files, roles, Path(table).expanduser() if table else None)
            inputs = replace(inputs, sources=[replace(source, stored=True) for source in inputs.sources])
            for number in itertools.count(1):  # The next patient must not erase the last.
                with suppress(OtherCases):
                    folder = out.resolve().with_name(f"{out.resolve().name}_{number}") if number > 1 else out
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
        return {"results": str(summary.folder), "notes": " ".join(summary.notes)}

    function.__name__ = f"run_{name}"
    function.__doc__ = _HELP.format(name=name, layers="two layers" if roles else "the visible layers")
    return _Pipeline(function, f"Pipeline {name}", cohort=not roles, roles=roles)


def pipeline_filters() -> list[Filter]:
    return [_pipeline(name) for name in built_in_pipelines()]
