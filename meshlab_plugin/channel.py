"""The messages between the bridge and the worker.

A message is one line of JSON, whose `arrays` lists the name and size of each block of bytes that
follows it. The bridge opens with a request for a filter, and the worker then leads, by `kind`:

- `read`: the bridge answers with a layer.
- `progress`: it shows this.
- `change`: it holds this back, until
- `commit`: it makes all changes, and answers with the ids and labels that the layers got.
- `done` or `error`: the filter is over. `done` has the log, the panel, and the layers to show `alone`.
"""

import json
import threading
from collections.abc import Mapping
from io import BufferedIOBase
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

# The type and the shape of a row. Any other array has one float for each vertex.
_LAYOUTS: dict[str, tuple[type, tuple[int, ...]]] = {
    "matrix": (np.float64, (4,)),
    "vertices": (np.float64, (3,)),
    "landmarks": (np.float64, (3,)),
    "faces": (np.int32, (3,)),
    "edges": (np.int32, (2,)),
    "colors": (np.uint8, (4,)),
    "selection": (np.bool_, ()),
}


def layout(name: str) -> tuple[type, tuple[int, ...]]:
    return _LAYOUTS.get(name, (np.float64, ()))


class Channel:
    """The worker's end of the pipes. A filter's threads may use it together."""

    def __init__(self, incoming: BufferedIOBase, outgoing: BufferedIOBase) -> None:
        self._incoming, self._outgoing, self._lock = incoming, outgoing, threading.RLock()

    def receive(self) -> tuple[dict[str, Any], Arrays]:
        """The next message. Raises EOFError when MeshLab has closed."""
        if not (line := self._incoming.readline()):
            raise EOFError
        fields, arrays = json.loads(line), Arrays()
        for name, size in fields.pop("arrays"):
            block, (kind, row) = np.empty(size, np.uint8), layout(name)
            if self._incoming.readinto(block.data) < size:
                raise EOFError
            arrays[name] = block.view(kind).reshape(-1, *row)
        return fields, arrays

    def send(self, kind: str, arrays: Mapping[str, NDArray[Any]] | None = None, **fields: Any) -> None:
        blocks: Arrays = {
            name: np.ascontiguousarray(a, layout(name)[0]) for name, a in (arrays or {}).items()
        }
        sizes = [(name, block.nbytes) for name, block in blocks.items()]
        with self._lock:
            self._outgoing.write(json.dumps({"kind": kind, **fields, "arrays": sizes}).encode() + b"\n")
            self._outgoing.writelines(block.reshape(-1).data for block in blocks.values())
            self._outgoing.flush()

    def ask(self, kind: str, **fields: Any) -> tuple[dict[str, Any], Arrays]:
        with self._lock:
            self.send(kind, **fields)
            return self.receive()
