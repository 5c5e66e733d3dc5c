"""What a run shows in the terminal."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich import progress as bars
from rich.console import Console

from shapefilters.core.compute import on_first_compilation
from shapefilters.pipelines.cohort import Progress
from shapefilters.pipelines.runner import Summary


def explain_first_run() -> None:
    message = "This run compiles numeric code on its first use, so it takes longer than later ones."
    on_first_compilation(lambda: print(message, file=sys.stderr, flush=True))


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each task. Where the output is no terminal, a line as each begins."""
    console = Console(stderr=True)
    title = bars.TextColumn("{task.description}", markup=False)
    columns = title, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn()
    display = bars.Progress(*columns, console=console, disable=not console.is_terminal)
    shown: dict[str, bars.TaskID] = {}

    def show(task: str, done: int, total: int) -> None:
        if task not in shown:
            display.start()  # Not earlier: its thread must not be there when the workers are forked.
            shown[task] = display.add_task(task)
            if not console.is_terminal:
                print(task, file=sys.stderr)
        display.update(shown[task], completed=done, total=total)

    try:
        yield show
    finally:
        if console.is_terminal:
            display.stop()


def print_summary(summary: Summary, out: Path) -> None:
    """What needs attention, and where the results are."""
    lines = [
        f"{row['status']}: {row['name']}: {row['reason']}" for row in summary.rows if row["status"] != "ok"
    ]
    counts = Counter(row["status"] for row in summary.rows)
    tally = ", ".join(f"{counts[status]} {status}" for status in ("ok", "review", "failed") if counts[status])
    for line in filter(None, [*lines, *summary.notes, summary.error]):
        print(line, file=sys.stderr)
    kept = summary.folder != out.resolve()
    where = summary.folder if kept else out
    if not summary.error:
        print(f"{tally}. The results are in {where}.")
    else:
        print(f"The run did not finish. Until then: {tally}. What it made is in {where}.")
    if kept:
        print(f"The results of the last run that finished are still in {out}.")
