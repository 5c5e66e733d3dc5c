"""Running tasks on the workers of a `dask.distributed` scheduler."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from shapefilters.core.backends.batches import batch_size, shares
from shapefilters.core.errors import BadInput, ShapeFiltersError
from shapefilters.pipelines.tasks import Outcome, Task, run_task
from shapefilters.pipelines.workers import Lost, beside_others, on_disk, outcome_of

T = TypeVar("T")


class ClusterWorkers:
    """They must see the inputs and the output folder. `on_waiting` is told if there is no worker yet."""

    def __init__(self, address: str, on_waiting: Callable[[str, int, int], None]) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise BadInput('--scheduler needs Dask. In the project, run: pip install ".[cluster]"') from None
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # Its errors are raised as well.
        try:
            self._client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise BadInput(f"No Dask scheduler answers at {address} ({error}).") from None
        if not self._client.nthreads():
            on_waiting(task := f"Waiting for a Dask worker to join {address}", 0, 1)
            self._client.wait_for_workers(1)
            on_waiting(task, 1, 1)

    def _finished(self, function: Callable, items: Sequence[T]) -> Iterator[tuple[T, Any]]:
        """Each item with its result. A dead worker's item goes to another, until it has killed several."""
        from distributed import KilledWorker, as_completed
        from distributed.client import ClosedClientError
        from distributed.comm import CommClosedError

        try:
            futures = self._client.map(partial(beside_others, function), items, pure=False)
            sent = dict(zip(futures, items, strict=True))
            for future in as_completed(futures, loop=self._client.loop):
                yield (
                    sent[future],
                    Lost() if isinstance(future.exception(), KilledWorker) else future.result(),
                )
        except (CancelledError, ClosedClientError, CommClosedError):
            raise ConnectionError("The Dask scheduler was lost. Start it, and repeat the command") from None

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, Outcome]]:
        return ((task, outcome_of(answer)) for task, answer in self._finished(run_task, tasks))

    def map(self, function: Callable, items: Mapping[Path, Any], tick: Callable[[], None]) -> None:
        import cloudpickle

        batches = shares(list(items), batch_size(function), at_least=len(self._client.nthreads()))
        with on_disk(function, items, cloudpickle.dumps) as job:
            for batch, done in self._finished(job, batches):
                if isinstance(done, Lost):
                    raise ShapeFiltersError(
                        "A worker crashed or ran out of memory. Run the same command again."
                    )
                for _ in batch:
                    tick()

    def close(self) -> None:
        self._client.close()
