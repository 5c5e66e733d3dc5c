"""The output folder. A run writes only in one that it made, and removes only what it wrote there."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from shapefilters.core.errors import BadInput
from shapefilters.io.text import replacing

_OURS = ".shapefilters"


def files_under(folder: Path) -> list[Path]:
    """The files in a folder and below, relative to it."""
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


class OutputFolder:
    """Results are made in `work`, and appear in the folder itself only when they are whole."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.work = self.path / _OURS / "work"
        self.earlier = self.path / _OURS / "earlier"  # The results that were there, until a run finishes.
        self._ledger = self.path / _OURS / "written.jsonl"

    def _written(self) -> set[Path]:
        written = set()
        for line in self._ledger.read_text().splitlines() if self._ledger.exists() else ():
            with suppress(ValueError):  # A run that was killed may have left half a line.
                written.add(self.path / json.loads(line))
        return {path for path in written if path.parent.resolve().is_relative_to(self.path)}

    def _make(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise BadInput(f"{self.path} is a file. Name a folder for the results.")
        if self.path.exists() and not self.work.parent.is_dir() and any(self.path.iterdir()):
            raise BadInput(f"{self.path} holds other files, and no run made it. Name a new or empty folder.")
        self.work.mkdir(parents=True, exist_ok=True)

    def subfolder(self, name: str) -> Path:
        """A folder inside, for files that are no results."""
        self._make()
        (self.path / name).mkdir(exist_ok=True)
        return self.path / name

    @contextmanager
    def claimed(self, inputs: Iterable[Path]) -> Iterator[None]:
        """Hold the folder for one run. The results of the last that finished are set aside."""
        self._make()
        try:
            lock = FileLock(self.work.parent / "lock").acquire(timeout=0)
        except Timeout:
            raise BadInput(
                f"Another run is writing in {self.path}. Wait for it, or name another folder."
            ) from None
        with lock:
            written = self._written()
            for path in map(Path.resolve, inputs):
                if path in written or path.is_relative_to(self.earlier):
                    raise BadInput(f"{path} is an input, and this run would replace it. Name another folder.")
            finished = not self.earlier.exists()
            self.earlier.mkdir(exist_ok=True)
            for path in written:
                if finished and path.exists():
                    aside = self.earlier / os.path.relpath(path, self.path)
                    aside.parent.mkdir(parents=True, exist_ok=True)
                    path.replace(aside)
                path.unlink(missing_ok=True)
                if path.parent != self.path:
                    with suppress(OSError):
                        path.parent.rmdir()
            self._ledger.unlink(missing_ok=True)
            yield

    def publish(self, made: Path) -> None:
        """Show the files under `made` in the folder, at the same relative paths."""
        names = files_under(made)
        if taken := [name for name in names if (self.path / name).exists()]:
            for name in (name for name in taken if self.path / name not in self._written()):
                raise BadInput(f"{self.path / name} is not a run's own file, so it is kept. Move it away.")
        with self._ledger.open("a") as ledger:
            ledger.writelines(json.dumps(str(name)) + "\n" for name in names)
        for name in names:
            with replacing(self.path / name) as scratch:
                try:
                    os.link(made / name, scratch)
                except OSError:  # Not every file system has links.
                    shutil.copyfile(made / name, scratch)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A folder to write in, which is published if nothing goes wrong."""
        made = self.work / f"staging-{os.urandom(6).hex()}"
        made.mkdir()
        try:
            yield made
            self.publish(made)
        finally:
            shutil.rmtree(made)

    def finish(self, *, keep: Iterable[str]) -> None:
        """Remove the earlier results, and the stored tasks that the same command would not use again."""
        shutil.rmtree(self.earlier)
        for name in {entry.name for entry in self.work.iterdir()} - set(keep):
            shutil.rmtree(self.work / name)
