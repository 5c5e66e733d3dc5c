"""What runs tasks, and this machine's processes as such."""

import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from multiprocessing.connection import Connection, wait
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from shapefilters.core.backends.batches import batch_map, batch_size, shares
from shapefilters.core.compute import limit_threads, thread_count
from shapefilters.core.errors import ShapeFiltersError
from shapefilters.core.mesh.topology import group_by
from shapefilters.findings import Findings
from shapefilters.pipelines import store
from shapefilters.pipelines.heap import keep_freed_memory
from shapefilters.pipelines.tasks import Outcome, Task, run_task

T = TypeVar("T")
R = TypeVar("R")
# A few threads serve a cohort's fits best, since they share the template. More wait for Python's lock.
_MOST_THREADS = 3
TIME_LIMIT = 60.0  # Minutes for one stage of one case, where seconds are usual.
_CRASH = "The program crashed or ran out of memory on this case, so its file is probably damaged."


class Workers(Protocol):
    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, Outcome]]:
        """Each task with its outcome, as they finish."""

    def map(self, function: Callable, items: Mapping[Path, Any], tick: Callable[[], None]) -> None:
        """Store the function's result for each item under that item's path."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Lost:
    """In place of the result of a process that died, or was ended."""

    reason: str = _CRASH


def outcome_of(answer: "Outcome | Lost") -> Outcome:
    return Outcome(Findings(failure=answer.reason)) if isinstance(answer, Lost) else answer


def beside_others(function: Callable[[T], R], item: T, threads: int = 1) -> R:
    limit_threads(threads)
    keep_freed_memory()
    with threadpool_limits(1):
        return function(item)


@lru_cache(maxsize=1)
def _function_in(path: Path) -> Callable:
    """A worker builds a map's function, with its template, once for all items."""
    return pickle.loads(path.read_bytes())


def _map_batch(function: Path, results: Sequence[Path]) -> int:
    if len(results) > 1:  # A worker with a GPU takes one batch at a time, and prepares it on all its cores.
        limit_threads(None)
    items = [pickle.loads(function.with_name(result.name).read_bytes()) for result in results]
    return len(batch_map(_function_in(function), items, lambda k, found: store.save(results[k], found)))


@contextmanager
def on_disk(function: Callable, items: Mapping[Path, Any], dumps: Callable) -> Iterator[Callable]:
    """A job for some of the items' paths. The meshes go by the output folder, which spares a scheduler."""
    with tempfile.TemporaryDirectory(dir=next(iter(items)).parent) as folder:
        for name, value in {"function": function, **{path.name: items[path] for path in items}}.items():
            Path(folder, name).write_bytes(dumps(value))
        yield partial(_map_batch, Path(folder, "function"))


def _serve(pipe: Connection) -> None:
    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C ends.
    threading.Thread(target=end_with_parent, daemon=True).start()
    with suppress(EOFError, BrokenPipeError):
        while True:
            job = pipe.recv()
            try:
                pipe.send(beside_others(*job))
            except Exception as error:
                pipe.send(error)


class LocalWorkers:
    """A process for each core. Unlike in a pool, a crash is laid to its own task, and the others go on."""

    def __init__(self, case_count: int, minutes: float = TIME_LIMIT) -> None:
        self._minutes = minutes
        self._processes: dict[Any, Any] = {}
        # numba sets itself up on a first call: once, if that precedes the forks.
        group_by(np.zeros(1, np.int64), 1)
        for _ in range(min(case_count, thread_count())):
            self._start()

    def _start(self) -> Any:
        # A fork starts at once, with all imports made, but is safe only before other threads exist.
        forkable = sys.platform == "linux" and threading.active_count() == 1
        context: Any = multiprocessing.get_context("fork" if forkable else "spawn")
        ours, theirs = context.Pipe()
        self._processes[ours] = context.Process(target=_serve, args=(theirs,), daemon=True)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Of BLAS's idle threads.
            # A spawned process would run the user's script again, which has no part in a task.
            script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
            try:
                self._processes[ours].start()
            finally:
                sys.modules["__main__"] = script
        theirs.close()
        return ours

    def _replaced(self, pipe: Any) -> Any:
        process = self._processes.pop(pipe)
        process.kill()
        process.join()
        return self._start()

    def _finished(self, function: Callable[[T], R], items: Sequence[T]) -> Iterator[tuple[T, R | Lost]]:
        """Each item with its result, unless it killed its process or took too long."""
        waiting, idle, busy = list(reversed(items)), list(self._processes), dict[Any, tuple[T, float]]()
        threads = thread_count() // max(min(len(items), len(idle)), 1)
        late = Lost(f"It was stopped after {self._minutes:g} minutes. Check the file, or raise --timelimit.")
        while waiting or busy:
            while waiting and idle:
                pipe = idle.pop()
                busy[pipe] = waiting.pop(), time.monotonic() + 60 * self._minutes
                with suppress(BrokenPipeError):  # Its death shows below.
                    pipe.send((function, busy[pipe][0], threads))
            oldest = next(iter(busy))
            ready: list[Any] = wait(list(busy), min(max(busy[oldest][1] - time.monotonic(), 0), 3600))
            for pipe in ready or [oldest] * (busy[oldest][1] <= time.monotonic()):
                item, _ = busy.pop(pipe)
                try:
                    answer = pipe.recv() if ready else late
                except (EOFError, ConnectionError):
                    answer = Lost()
                if isinstance(answer, Lost):
                    pipe = self._replaced(pipe)
                if isinstance(answer, Exception):
                    raise answer
                idle.append(pipe)
                yield item, answer

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, Outcome]]:
        return ((task, outcome_of(answer)) for task, answer in self._finished(run_task, tasks))

    def map(self, function: Callable, items: Mapping[Path, Any], tick: Callable[[], None]) -> None:
        paths = list(items)

        def keep(place: int, result: Any) -> None:
            store.save(paths[place], result)
            tick()

        if batch_size(function) > 1 or len(self._processes) <= _MOST_THREADS:
            batch_map(function, items.values(), keep)
            return
        with on_disk(function, items, pickle.dumps) as job:
            for _, done in self._finished(job, shares(paths, 1)):
                if isinstance(done, Lost):
                    raise ShapeFiltersError(
                        "A worker crashed, or ran out of memory or time. Run the same command again."
                    )
                tick()

    def close(self) -> None:
        for process in self._processes.values():
            process.kill()
            process.join()
