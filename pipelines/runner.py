"""A whole run: checked steps and inputs in, an output folder out."""

import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from shapefilters.catalog.mesh.layer_filters import save_layer
from shapefilters.core.backends.devices import checked_device
from shapefilters.core.compute import thread_map
from shapefilters.core.errors import ShapeFiltersError
from shapefilters.document import Document
from shapefilters.io.scripts import write_script
from shapefilters.parameters import OutputFile
from shapefilters.pipelines.cluster import ClusterWorkers
from shapefilters.pipelines.cohort import Case, Cohort, Progress
from shapefilters.pipelines.folder import OutputFolder
from shapefilters.pipelines.inputs import Inputs
from shapefilters.pipelines.plan import mesh_format
from shapefilters.pipelines.project import write_project
from shapefilters.pipelines.records import Shortener, case_rows, run_record, write_records
from shapefilters.pipelines.report import write_report
from shapefilters.pipelines.workers import TIME_LIMIT, LocalWorkers, Workers
from shapefilters.session.steps import Step


@dataclass(frozen=True)
class Summary:
    rows: list[dict[str, Any]]  # Those of `cases.csv`.
    notes: list[str]
    error: str  # Why the run stopped before its last step, if it did.
    cohort: Cohort  # With the layers as the last step left them.
    folder: Path  # Where the results are.
    finished: bool  # Whether any case went through all steps.

    @property
    def exit_status(self) -> int:
        """0 when every case is ok, 1 when some are not, and 2 when nothing could run."""
        statuses = {row["status"] for row in self.rows}
        if statuses == {"ok"}:
            return 2 if self.error else 0
        return 2 if statuses == {"failed"} else 1


def _stages(steps: Sequence[Step]) -> Iterator[list[Step]]:
    """Each cohort step alone, and the per-case steps between them together. The first reads the files."""
    if steps[0].cohort:
        yield []
    for is_cohort, group in groupby(steps, lambda step: step.cohort):
        together = list(group)
        yield from [[step] for step in together] if is_cohort else [together]


def _title(steps: Sequence[Step]) -> str:
    titles = [step.spec.title if step.spec else step.name for step in steps] or ["Read"]
    return titles[0] if len(titles) == 1 else f"{titles[0]} … {titles[-1]}"


def _advance(cohort: Cohort, steps: Sequence[Step]) -> str:
    """Run all stages. Returns why that stopped early, if it did."""
    stages = list(_stages(steps))
    # A script that saves nothing, such as one recorded in MeshLab, leaves the layers that it changed.
    values = [value for step in steps if not step.cohort for value in step.complete_values.values()]
    export = not any(isinstance(value, OutputFile) and value for value in values)
    for stage in stages:
        if not any(case.active for case in cohort.cases):
            return "No case could go on."
        if not stage or not stage[0].cohort:
            cohort.each_case(stage, _title(stage), export=export and stage is stages[-1])
            continue
        try:
            cohort.all_cases(stage[0])
        except ShapeFiltersError as error:
            return f"The run stopped at {_title(stage)}: {error}"
        except OSError:
            raise
        except Exception as error:
            cohort.trace = traceback.format_exc()
            return f"An internal error stopped {_title(stage)} ({error!r}). run.json has the details."
    if export and stages[-1][0].cohort:
        cohort.each_case([], "Save", export=True)
    return ""


def _precheck(steps: Sequence[Step], inputs: Inputs) -> None:
    """Refuse at once what a late step would."""
    for step in steps:
        if step.spec:
            checked_device(step.values.get("device", "auto"))
        if step.spec and step.spec.precheck:
            step.spec.precheck(step.complete_values, {s.name: s.metadata for s in inputs.sources})


def _write_summaries(
    cohort: Cohort,
    steps: Sequence[Step],
    rows: list[dict[str, Any]],
    record: dict[str, Any],
    short: Shortener,
) -> None:
    """The cohort's own layers, the script, the records and the report."""
    doc, record = Document({}), short(record)
    with cohort.folder.staging() as doc.folder:
        for layer in cohort.shared.values():
            save_layer(doc, layer, layer.name, folder="shapes", meshformat=mesh_format(steps))
        write_script(doc.folder / "pipeline.mlx", [step.entry() for step in steps])
        write_records(doc.folder, rows, record)
        write_project(doc.folder, cohort)
    with cohort.folder.staging() as made:
        write_report(made, cohort, [row | {"reason": short(row["reason"])} for row in rows], record)


def run(
    steps: Sequence[Step],
    inputs: Inputs,
    out: Path,
    *,
    name: str = "",
    scheduler: str = "",
    replace: bool = False,
    minutes: float = TIME_LIMIT,
    progress: Progress = lambda task, done, total: None,
) -> Summary:
    """Run steps on cases. Finished tasks of an earlier run into the same folder are not made again.

    Without `replace`, a folder that holds the results of wholly other cases is refused. On this machine, a
    case fails if one stage of it takes longer than `minutes`.
    """
    start, folder = time.perf_counter(), OutputFolder(out)
    _precheck(steps, inputs)
    tables = [table.path for table in inputs.tables if table.path]
    read = [path for source in inputs.sources for path in source.files] + tables
    read += [path for step in steps for path in step.input_files]
    read += [Path(name)] if Path(name).is_file() else []
    workers: Workers = (
        ClusterWorkers(scheduler, progress) if scheduler else LocalWorkers(len(inputs.sources), minutes)
    )
    with closing(workers):
        cases = thread_map(lambda pair: Case.of(*pair), enumerate(inputs.sources))
        with folder.claimed(read, set().union(*(case.marks for case in cases)), replace=replace):
            cohort = Cohort(cases, folder, workers, progress)
            error = _advance(cohort, steps)
            rows = case_rows(cohort.cases, inputs)
            facts = {"pipeline": Path(name).name, "error": error, "cluster": bool(scheduler)}
            record = run_record(cohort, inputs, **facts, seconds=time.perf_counter() - start)
            _write_summaries(cohort, steps, rows, record, Shortener([*read, out, folder.made]))
            finished = not error and any(case.active for case in cohort.cases)
            where, copies = folder.publish(finished=finished)
            if finished:
                folder.prune(keep=cohort.keys)
    notes = [f"You had edited a result, which is kept as {copy}." for copy in copies]
    return Summary(rows, inputs.notes + cohort.notes + notes, error, cohort, where, finished)
