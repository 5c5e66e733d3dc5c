"""Where tasks run: in this machine's processes, or on a Dask cluster."""

import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from multiprocessing.connection import Connection, wait
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from shapefilters.core.backends.batches import batch_map, batch_size, shares
from shapefilters.core.compute import limit_threads, thread_count
from shapefilters.core.errors import BadInput, ShapeFiltersError
from shapefilters.core.mesh.topology import group_by
from shapefilters.findings import Findings
from shapefilters.pipelines import store
from shapefilters.pipelines.heap import keep_freed_memory
from shapefilters.pipelines.tasks import Outcome, Task, run_task

T = TypeVar("T")
R = TypeVar("R")
# A few threads serve a cohort's fits best, since they share the template. More wait for Python's lock.
_MOST_THREADS = 3
_CRASH = "The program crashed or ran out of memory on this case, so its file is probably damaged."


class Workers(Protocol):
    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, Outcome]]:
        """Each task with its outcome, as they finish."""

    def map(self, function: Callable, items: Mapping[Path, Any], tick: Callable[[], None]) -> None:
        """Store the function's result for each item under that item's path."""

    def close(self) -> None: ...


def _crashed(task: Task) -> Outcome:
    return Outcome(task.scene, Findings(failure=_CRASH))


def _beside_others(function: Callable[[T], R], item: T, threads: int = 1) -> R:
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
def _on_disk(function: Callable, items: Mapping[Path, Any], dumps: Callable) -> Iterator[Callable]:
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
                pipe.send(_beside_others(*job))
            except Exception as error:
                pipe.send(error)


class LocalWorkers:
    """A process for each core. Unlike in a pool, a crash is laid to its own task, and the others go on."""

    def __init__(self, case_count: int) -> None:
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

    def _finished(self, function: Callable[[T], R], items: Sequence[T]) -> Iterator[tuple[T, R | None]]:
        """Each item with its result, or with None if it killed its process."""
        waiting, idle, busy = list(reversed(items)), list(self._processes), dict[Any, T]()
        threads = thread_count() // max(min(len(items), len(idle)), 1)
        while waiting or busy:
            while waiting and idle:
                pipe = idle.pop()
                busy[pipe] = waiting.pop()
                with suppress(BrokenPipeError):  # Its death shows below.
                    pipe.send((function, busy[pipe], threads))
            ready: list[Any] = wait(list(busy))
            for pipe in ready:
                item = busy.pop(pipe)
                try:
                    answer = pipe.recv()
                except (EOFError, ConnectionError):
                    self._processes.pop(pipe).join()
                    answer, pipe = None, self._start()
                if isinstance(answer, Exception):
                    raise answer
                idle.append(pipe)
                yield item, answer

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, Outcome]]:
        return ((task, outcome or _crashed(task)) for task, outcome in self._finished(run_task, tasks))

    def map(self, function: Callable, items: Mapping[Path, Any], tick: Callable[[], None]) -> None:
        paths = list(items)

        def keep(place: int, result: Any) -> None:
            store.save(paths[place], result)
            tick()

        if batch_size(function) > 1 or len(self._processes) <= _MOST_THREADS:
            batch_map(function, items.values(), keep)
            return
        with _on_disk(function, items, pickle.dumps) as job:
            for _, done in self._finished(job, shares(paths, 1)):
                if not done:
                    raise ShapeFiltersError(
                        "A worker crashed or ran out of memory. Run the same command again."
                    )
                tick()

    def close(self) -> None:
        for process in self._processes.values():
            process.kill()
            process.join()


class ClusterWorkers:
    """The workers of a `dask.distributed` scheduler. They must see the inputs and the output folder."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise BadInput('--scheduler needs Dask. In the project, run: pip install ".[cluster]"') from None
        try:
            self._client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise BadInput(f"No Dask scheduler answers at {address} ({error}).") from None

    def _finished(self, function: Callable, items: Sequence[T]) -> Iterator[tuple[T, Any]]:
        """Each item with its future. A dead worker's item goes to another, until it has killed several."""
        from distributed import as_completed

        futures = self._client.map(partial(_beside_others, function), items, pure=False)
        sent = dict(zip(futures, items, strict=True))
        return ((sent[future], future) for future in as_completed(futures, loop=self._client.loop))

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, Outcome]]:
        from distributed import KilledWorker

        for task, future in self._finished(run_task, tasks):
            yield task, _crashed(task) if isinstance(future.exception(), KilledWorker) else future.result()

    def map(self, function: Callable, items: Mapping[Path, Any], tick: Callable[[], None]) -> None:
        import cloudpickle

        batches = shares(list(items), batch_size(function), at_least=len(self._client.nthreads()))
        with _on_disk(function, items, cloudpickle.dumps) as job:
            for batch, future in self._finished(job, batches):
                future.result()
                for _ in batch:
                    tick()

    def close(self) -> None:
        self._client.close()
