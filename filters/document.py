"""All that one filter sees and does: the layers, its changes to them, and its findings.

A host (a MeshSet, a cohort run) lends its layers to a `Document`, runs a filter, and takes over
`Document.changes` only if the filter succeeds.
"""

import itertools
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

from shapefilters.core.backends.batches import batch_map
from shapefilters.core.errors import BadInput
from shapefilters.findings import Findings
from shapefilters.layers import Layer

T = TypeVar("T")
R = TypeVar("R")


class MeshId(int):
    """A layer's id. In a filter's result, the host replaces it with the id that the layer really got."""


def _ticking_map(function: Callable[[T], R], items: Sequence[T], tick: Callable[[], None]) -> list[R]:
    """`batch_map`, with a call of `tick` as each item is done."""

    def counted(_: int, result: R) -> R:
        tick()
        return result

    return batch_map(function, items, counted)


class Document:
    """A host's layers by id, with the changes that a filter makes to them."""

    def __init__(self, layers: Mapping[int, Layer], current: int | None = None) -> None:
        self.lent = layers
        self.changes: dict[int, Layer] = {}
        self.current_id = MeshId(max(layers, default=-1) if current is None else current)
        self.findings: dict[str, Findings] = {}  # This filter's, by case.
        self.earlier: Mapping[str, Findings] = {}  # Those of a run's earlier steps, for all of its cases.
        self.metadata: Mapping[str, Mapping[str, str]] = {}  # The user's table, for all of a run's cases.
        self.first_free_id = 0  # A host may have used ids that it does not lend.
        self.side: dict[type, Any] = {}  # Results of the whole cohort, by type, such as a shape model.
        self.folder = Path()  # Where files are written.
        self.portable_map: Callable[[Callable, Sequence, Callable[[], None]], list] = _ticking_map
        self.on_progress: Callable[[str, int, int], None] = lambda task, done, total: None

    @property
    def ids(self) -> list[MeshId]:
        return [MeshId(i) for i in sorted({*self.lent, *self.changes})]

    def __getitem__(self, mesh_id: int) -> Layer:
        if mesh_id in self.changes:
            return self.changes[mesh_id]
        if mesh_id not in self.lent:
            known = ", ".join(map(str, self.ids)) or "none"
            raise BadInput(f"There is no layer with id {mesh_id}. The ids in use are: {known}.")
        return self.lent[mesh_id]

    def __setitem__(self, mesh_id: int, layer: Layer) -> None:
        self.changes[int(mesh_id)] = layer

    @property
    def layers(self) -> Mapping[int, Layer]:
        """All layers as they are now."""
        return ChainMap(self.changes, self.lent)  # type: ignore[arg-type]

    @property
    def current(self) -> Layer:
        return self[self.current_id]

    @current.setter
    def current(self, layer: Layer) -> None:
        self[self.current_id] = layer

    def add(self, layer: Layer, *, make_current: bool = True) -> MeshId:
        """Add a layer, and return its id."""
        mesh_id = MeshId(max(itertools.chain(self.lent, self.changes, [self.first_free_id - 1])) + 1)
        self[mesh_id] = layer
        if make_current:
            self.current_id = mesh_id
        return mesh_id

    def last_named(self, name: str) -> MeshId | None:
        """The newest layer of a name, such as the template that was built last."""
        return next((mesh_id for mesh_id in reversed(self.ids) if self[mesh_id].name == name), None)

    def cohort(self, *, without: int | None = None, at_least: int = 2) -> dict[MeshId, Layer]:
        """The visible layers that stand for a case. In a run, these are the `ok` cases."""
        layers = {i: layer for i in self.ids if i != without and (layer := self[i]).visible and layer.case}
        if len(layers) < at_least:
            raise BadInput(f"This needs at least {at_least} usable meshes, and has {len(layers)}.")
        return layers

    def _findings_on(self, layer: Layer) -> Findings:
        return self.findings.setdefault(layer.case or layer.name, Findings())

    def note(self, layer: Layer, **figures: Any) -> None:
        """Record figures of a layer's case. A run gives each a column of `cases.csv`."""
        self._findings_on(layer).figures.update(figures)

    def doubt(self, layer: Layer, *reasons: str) -> None:
        """Mark a layer's case for review, if there is any reason."""
        if reasons:
            self._findings_on(layer).doubts.extend(reasons)

    def fail(self, layer: Layer, reason: str) -> None:
        """Mark one case of a cohort as failed, while the others go on."""
        self._findings_on(layer).failure = reason

    def with_findings(self, result: dict[str, Any], *, cohort: bool) -> dict[str, Any]:
        """A filter's result for a caller who has no `cases.csv`: with the figures, status and reason."""
        rows = {
            case: {**found.figures, "status": found.status, "reason": found.reason}
            for case, found in self.findings.items()
        }
        if cohort:
            return {**result, "cases": rows} if rows else result
        found = reduce(Findings.then, self.findings.values(), Findings())
        return {**found.figures, "status": found.status, "reason": found.reason, **result}

    def map(
        self, function: Callable[[T], R], items: Iterable[T], task: str = "", *, portable: bool = False
    ) -> list[R]:
        """`map` on all cores, showing progress. The core's cohort algorithms take this as their `map`.

        A run keeps `portable` work on disk, and may send it to a cluster. The function must then have no
        side effect, it and the items must pickle, and its results must be arrays and dataclasses.
        """
        queue: Sequence[T] = list(items)
        counter = itertools.count(1)

        def tick() -> None:
            self.on_progress(task, next(counter), len(queue))

        return (self.portable_map if portable else _ticking_map)(function, queue, tick)
