"""The digits that MeshLab's single precision drops, so that filters in a row give the numbers of a run."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shapefilters.io.text import replacing
from shapefilters.meshlab_plugin.channel import Arrays

_ROUNDED = ("vertices", "matrix", "landmarks")


@dataclass(frozen=True)
class Digits:
    """One project's exact arrays. They are files, since cancelling a filter ends the worker."""

    stem: Path
    precision: int  # The bytes of MeshLab's numbers.

    def _file(self, mesh_id: int, name: str) -> Path:
        return self.stem.with_name(f"{self.stem.name}-{mesh_id}-{name}.npy")

    def keep(self, mesh_id: int, sent: Arrays) -> None:
        for name in sent.keys() & _ROUNDED:
            with replacing(self._file(mesh_id, name)) as scratch, scratch.open("wb") as file:
                np.save(file, sent[name])

    def restored(self, mesh_id: int, received: Arrays) -> Arrays:
        """The arrays as they were sent, but for those that MeshLab has changed since."""
        files = {name: self._file(mesh_id, name) for name in received.keys() & _ROUNDED}
        sent = {name: np.load(file) for name, file in files.items() if file.exists()}
        return received | {
            name: exact
            for name, exact in sent.items()
            if np.array_equal(exact.astype(f"f{self.precision}"), received[name], equal_nan=True)
        }
