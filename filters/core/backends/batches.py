"""Work on many cases, of which one part is quicker when it is done for all of them at once.

A job is a generator that does one case's work. When it comes to that part, it yields a `Request`,
and is sent the answer. So the same code serves one case on the CPU and a cohort on a GPU.
"""

from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from shapefilters.core.backends.backend import Backend
from shapefilters.core.compute import thread_map
from shapefilters.core.errors import BadInput

T = TypeVar("T")
R = TypeVar("R")


class Request(NamedTuple):
    """Questions with the same `answer` and `kind` are answered in one call."""

    answer: Callable[[list], list]
    question: Any
    kind: Hashable = None


Job = Generator[Request, Any, R]


def side_by_side(jobs: Sequence[Job[R]]) -> list[R]:
    """The results of jobs, which advance on all cores. Bad input in an answer is raised in its jobs."""
    results: dict[int, R] = {}
    replies: dict[int, Any] = dict.fromkeys(range(len(jobs)))

    def advance(k: int) -> Request | None:
        reply = replies[k]
        try:
            return jobs[k].throw(reply) if isinstance(reply, BadInput) else jobs[k].send(reply)
        except StopIteration as stop:
            results[k] = stop.value
            return None

    while replies:
        asked: dict[tuple, dict[int, Any]] = defaultdict(dict)
        for k, request in zip(replies, thread_map(advance, replies), strict=True):
            if request:
                asked[request.answer, request.kind][k] = request.question
        replies = {}
        for (answer, _), questions in asked.items():
            try:
                replies.update(zip(questions, answer(list(questions.values())), strict=True))
            except BadInput as error:
                replies.update(dict.fromkeys(questions, error))
    return [results[k] for k in range(len(jobs))]


def alone(job: Job[R]) -> R:
    """The result of one job."""
    return side_by_side([job])[0]


@dataclass(frozen=True)
class Batched(Generic[T, R]):
    """A function of one case, which `batch_map` applies to up to `size` cases side by side."""

    job: Callable[[T], Job[R]]
    size: int

    def __call__(self, item: T) -> R:
        return alone(self.job(item))


class Fitter:
    """What lays a source of `source_count` vertices on targets, by jobs that a back end answers."""

    def __init__(self, backend: Backend, source_count: int) -> None:
        self.source_count, self._batch_size = source_count, backend.batch_size

    def batched(self, job: Callable[[T], Job[R]], vertex_count: int) -> Batched[T, R]:
        """A function for `batch_map`, of a job that fits a target with so many vertices."""
        return Batched(job, self._batch_size(self.source_count + vertex_count))


def batch_size(function: Callable) -> int:
    """How many cases a function likes to be given at a time."""
    return function.size if isinstance(function, Batched) else 1


def shares(items: Sequence[T], most: int, *, at_least: int = 1) -> list[Sequence[T]]:
    """The items in order, in the fewest even runs of `most` or fewer."""
    count = min(max(-(-len(items) // most), at_least), len(items))
    return [items[k * len(items) // count : (k + 1) * len(items) // count] for k in range(count)]


def batch_map(
    function: Callable[[T], R], items: Iterable[T], then: Callable[[int, R], Any] = lambda _, result: result
) -> list:
    """`map` on all cores, in order. As a result comes, it is replaced by `then` of its place and itself."""
    numbered = list(enumerate(items))
    if not isinstance(function, Batched) or function.size == 1:
        return thread_map(lambda pair: then(pair[0], function(pair[1])), numbered)
    results = []
    for batch in shares(numbered, function.size):
        found = side_by_side([function.job(item) for _, item in batch])
        results += [then(place, result) for (place, _), result in zip(batch, found, strict=True)]
    return results
