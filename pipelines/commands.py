"""What each command of the command line does."""

from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from shapefilters.core.errors import BadInput
from shapefilters.parameters import suggestion
from shapefilters.pipelines import reference, terminal
from shapefilters.pipelines.folder import OutputFolder
from shapefilters.pipelines.heap import keep_freed_memory
from shapefilters.pipelines.inputs import find_inputs
from shapefilters.pipelines.plan import built_in_pipelines, load_pipeline, mesh_roles, with_settings
from shapefilters.pipelines.runner import run
from shapefilters.pipelines.workers import TIME_LIMIT
from shapefilters.session.steps import Step, step_named


def _run(name: str, steps: Sequence[Step], paths: Sequence[Path], options: Namespace) -> int:
    if options.timelimit is not None and not options.timelimit > 0:
        raise BadInput("--timelimit must be a number of minutes above 0.")
    keep_freed_memory()
    steps = with_settings(steps, options.set)
    inputs = find_inputs(paths, mesh_roles(steps), options.metadata)
    with terminal.progress_bars() as progress:
        summary = run(
            steps,
            inputs,
            options.out,
            name=name,
            scheduler=options.scheduler,
            replace=options.replace,
            minutes=options.timelimit or TIME_LIMIT,
            progress=progress,
        )
    terminal.print_summary(summary, options.out)
    return summary.exit_status


def run_command(options: Namespace) -> int:
    terminal.explain_first_run()
    return _run(options.pipeline, load_pipeline(options.pipeline), options.inputs, options)


def apply_command(options: Namespace) -> int:
    terminal.explain_first_run()
    return _run(options.filter, [step_named(options.filter)], options.inputs, options)


def demo_command(options: Namespace) -> int:
    if options.pipeline not in (known := built_in_pipelines()):
        raise BadInput(f"The demos are {', '.join(known)}.{suggestion(options.pipeline, known)}")
    terminal.explain_first_run()
    inputs = OutputFolder(options.out).subfolder("demo-inputs")
    paths = import_module(f"shapefilters.pipelines.demos.{options.pipeline}").write_inputs(inputs)
    if not options.metadata and (inputs / "metadata.csv").exists():
        options.metadata = inputs / "metadata.csv"
    return _run(options.pipeline, load_pipeline(options.pipeline), paths, options)


def clean_command(options: Namespace) -> int:
    print(f"Removed {OutputFolder(options.out).clean() / 1e6:.1f} MB of stored work. The results stay.")
    return 0


def list_command(options: Namespace) -> int:
    print(reference.describe(options.filter) if options.filter else reference.overview())
    return 0
