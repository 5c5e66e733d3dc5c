"""What ties a case's layers to one run: its row of the table, and the place of its files.

Stored work leaves both out, so that it still serves after a column is added or a folder is moved.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from shapefilters.layers import Layer
from shapefilters.pipelines.inputs import Source

_TITLES = ""  # No column has this key.


def _cell(row: Mapping[str, str], key: str) -> str | None:
    return repr(list(row)) if key == _TITLES else row.get(key)


@dataclass(eq=False)
class WatchedRow(Mapping[str, str]):
    """A row that notes what is read of it, an absent cell too."""

    cells: Mapping[str, str]
    read: dict[str, str | None] = field(default_factory=dict)

    def __getitem__(self, key: str) -> str:
        self.read[key] = _cell(self.cells, key)
        return self.cells[key]

    def __iter__(self) -> Iterator[str]:
        self.read[_TITLES] = _cell(self.cells, _TITLES)
        return iter(self.cells)

    def __len__(self) -> int:
        return len(list(iter(self)))


def reads_the_same(read: Mapping[str, str | None], row: Mapping[str, str]) -> bool:
    return all(_cell(row, key) == cell for key, cell in read.items())


def detached(layer: Layer, source: Source) -> Layer:
    """The layer as it is stored. In place of a file's path, it has the number of that file."""
    path = Path(str(source.files.index(layer.path))) if layer.path in source.files else layer.path
    return replace(
        layer, path=path, metadata={} if isinstance(layer.metadata, WatchedRow) else layer.metadata
    )


def attached(layer: Layer, source: Source, row: Mapping[str, str]) -> Layer:
    """A stored layer in this run. A row that a filter gave it stays."""
    files = {Path(str(number)): path for number, path in enumerate(source.files)}
    own = layer.metadata and layer.metadata is not source.metadata
    path = files.get(layer.path, layer.path) if layer.path else None
    return replace(layer, path=path, metadata=layer.metadata if own or not layer.case else row)
