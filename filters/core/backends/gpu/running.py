"""Opening a torch device, and running on it within its memory and with few launches."""

import threading
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from shapefilters.core.backends.batches import shares
from shapefilters.core.errors import BadInput, ShapeFiltersError

_BYTES_A_VERTEX = 2000  # The peak of a fit, for each vertex of its source and its target.
_ROOM = 2e9  # A GPU with fewer bytes to spare is left to those who are using it.
_HOST_VERTICES, _MOST_CASES = 4_000_000, 64  # Prepared on the host at a time, at about 400 bytes a vertex.


def has_room(needed: float) -> bool:
    """Whether there is a GPU with enough free memory to be chosen unasked."""
    try:
        return torch.cuda.is_available() and _free_bytes(torch.device("cuda")) > _ROOM + needed
    except RuntimeError:  # It is full, or another process has it for itself.
        return False


def _free_bytes(device: torch.device) -> float:
    if device.type != "cuda":
        return torch.inf
    kept = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + kept


def device_named(name: str) -> torch.device:
    """A device that is there. This does not start CUDA, so the process can still fork."""
    refusal = f"The device {name!r} is not available"
    try:
        device = torch.device(name)
    except RuntimeError:
        raise BadInput(
            f"{refusal}: there is no such device. Use 'auto', 'cpu', 'cuda' or 'cuda:N'."
        ) from None
    if device.type not in ("cpu", "cuda"):
        raise BadInput(f"{refusal}: only CUDA GPUs are supported. Use 'auto' or 'cpu'.")
    if device.type == "cuda" and (device.index or 0) >= (count := torch.cuda.device_count()):
        found = f"finds {count or 'no'} GPU" if torch.backends.cuda.is_built() else "was built without CUDA"
        raise BadInput(f"{refusal}: torch {torch.__version__} {found}. Use 'auto' or 'cpu'.")
    if device.type == "cuda" and not find_spec("triton"):
        raise BadInput(f"{refusal}, since Triton is not installed. Use 'cpu', or run: pip install triton")
    return device


class Runner:
    """The methods of `Backend` that say how work is given to a torch device."""

    def __init__(self, name: str) -> None:
        self.name, self.device = name, device_named(name)
        self._turn = threading.Lock()  # A batch is sized to the whole of the free memory.
        self._graph: Any = None
        self._stream = torch.cuda.Stream(self.device) if self.device.type == "cuda" else None

    def batch_size(self, vertex_count: int) -> int:
        return min(max(_HOST_VERTICES // max(vertex_count, 1), 2), _MOST_CASES)

    def in_batches(self, function: Callable[[Sequence], list], cases: Sequence, sizes: Sequence[int]) -> list:
        results: list = []
        with self._turn, torch.no_grad():
            most = int(min(max(_free_bytes(self.device) / (_BYTES_A_VERTEX * max(sizes)), 1), len(cases)))
            while len(results) < len(cases):
                batch = shares(cases[len(results) :], most)[0]
                try:
                    results += function(batch)
                    continue
                except torch.OutOfMemoryError:
                    most, self._graph = len(batch) // 2, None
                torch.cuda.empty_cache()  # Only now are the tensors of the error's frames free.
                if not most:
                    raise self.too_small()
        return results

    def too_small(self) -> ShapeFiltersError:
        return ShapeFiltersError(
            f"The device {self.name!r} has too little free memory for one case. Set device=cpu."
        )

    def repeated(self, step: Callable[[], Tensor]) -> Callable[[], Tensor]:
        """The first call loads the step's kernels. The second records it as a CUDA graph, to be replayed."""
        if self._stream is None:
            return step

        def results() -> Iterator[Tensor]:
            yield step()
            graph, result = self._recorded(step)
            while True:
                graph.replay()
                yield result.clone()

        return results().__next__

    def _recorded(self, step: Callable[[], Tensor]) -> tuple[Any, Tensor]:
        """A graph takes over the memory of the last. `torch.cuda.graph` would empty the cache each time."""
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(self._stream):
            graph.capture_begin(
                self._graph.pool() if self._graph else None, capture_error_mode="thread_local"
            )
            try:
                result = step()
            finally:
                graph.capture_end()
        self._graph = graph
        return graph, result
