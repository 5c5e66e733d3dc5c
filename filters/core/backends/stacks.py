"""The cases of a batch as one array, in which the rows of each follow those of the one before."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from shapefilters.core.arrays import Indices
from shapefilters.core.backends.backend import Array, Backend, Patches, Sites
from shapefilters.core.compute import cached
from shapefilters.core.mesh.topology import Groups

S = TypeVar("S", Sites, Patches)


def joined(backend: Backend, parts: Sequence[np.ndarray], offsets: Any = None) -> Array:
    """A new array of the parts, each plus its offset. A part that repeats is sent to the device once."""
    distinct = {id(part): part for part in parts}
    sent = {key: backend.array(part) for key, part in distinct.items()}
    pieces = [sent[id(part)] for part in parts]
    if offsets is not None:
        pieces[1:] = [piece + int(offset) for piece, offset in zip(pieces[1:], offsets[1:], strict=False)]
    return backend.xp.concatenate(pieces)


class Stack:
    """Which rows belong to which case."""

    def __init__(self, sizes: Sequence[int], backend: Backend) -> None:
        self.backend, self.sizes = backend, np.array(sizes, np.int64)
        self.starts = np.r_[0, np.cumsum(self.sizes)]
        self.cases, self.total = len(sizes), int(self.starts[-1])
        self.bounds = backend.array(self.starts)

    @cached
    def case(self) -> Array:
        """The case of each row."""
        return self.backend.array(np.repeat(np.arange(self.cases), self.sizes))

    def indices(self, parts: Sequence[Indices]) -> Array:
        """Indices into each case's own rows, as indices into the stack."""
        return joined(self.backend, parts, self.starts)

    def firsts(self, queries: "Stack") -> Array:
        """For each row of another stack, the first row of its case here."""
        return self.bounds[queries.case]

    def rings(self, parts: Sequence[Groups]) -> Groups:
        """Each case's lists of neighbours, as those of one mesh."""
        counts = [len(part.members) for part in parts]
        heads = {id(part): part.starts[:-1] for part in parts}
        starts = [heads[id(part)] for part in parts] + [np.zeros(1, np.int64)]
        return Groups(
            joined(self.backend, starts, np.r_[0, np.cumsum(counts)]),
            self.indices([part.members for part in parts]),
        )

    def stacked(self, parts: Sequence[S]) -> S:
        """Each case's sites or patches, as one with these rows."""
        *columns, _ = zip(*parts, strict=True)
        return type(parts[0])(*[*(joined(self.backend, column) for column in columns), self])

    def split(self, values: Array) -> list[np.ndarray]:
        """Each case's rows, on the host."""
        return np.split(self.backend.numpy(values), self.starts[1:-1])


def stacked(backend: Backend, parts: Sequence[S]) -> S:
    """The sites or patches of several cases, as one."""
    return Stack([len(part.points) for part in parts], backend).stacked(parts)


def histories(backend: Backend, losses: Sequence[Array], cases: int) -> np.ndarray:
    """Each step's losses of all cases, as a row for each case on the host."""
    return backend.numpy(backend.xp.stack(losses)).T.copy() if losses else np.empty((cases, 0))
