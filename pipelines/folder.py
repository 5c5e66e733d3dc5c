"""The output folder. A run writes only in one that it made, and removes only what it wrote there."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from shapefilters.core.compute import thread_map
from shapefilters.core.errors import BadInput
from shapefilters.pipelines.publishing import Exchange, duplicate, files_under
from shapefilters.pipelines.store import file_hash

_OURS = Path(".shapefilters")
_LEDGER, _FIRST_LEDGER = _OURS / "results.json", _OURS / "written.jsonl"  # The latter is that of format 1.


class OtherCases(BadInput):
    """A folder holds the results of other cases than a run's."""


def _is_litter(path: Path) -> bool:
    """Whether a file is one that Finder or Explorer leaves in a folder that it shows."""
    return path.name.lower() in (".ds_store", "thumbs.db", "desktop.ini") or path.name.startswith("._")


def path_mark(path: str | Path) -> str:
    """What tells an input by its place, without giving that away."""
    return hashlib.sha256(os.fsencode(path)).hexdigest()


@dataclass(frozen=True)
class _Ledger:
    files: dict[str, str] = field(default_factory=dict)  # Each result's hash, by its relative path.
    marks: list[str] = field(default_factory=list)  # Of the inputs, if their run finished.


def _first_ledger(folder: Path) -> _Ledger:
    """Format 1 listed names alone, just before it wrote the files. One that is much newer was edited."""
    files, marks, listed = {}, [], folder / _FIRST_LEDGER
    for line in listed.read_text().splitlines():
        with suppress(ValueError, OSError):  # A run that was killed may have left half a line.
            path = folder / (name := json.loads(line))
            files[name] = file_hash(path) if path.stat().st_mtime < listed.stat().st_mtime + 2 else ""
    with suppress(ValueError, OSError):
        record = json.loads((folder / "run.json").read_text())
        inputs = [file for case in record["cases"].values() for file in case["files"] if not record["error"]]
        marks = [mark for file in inputs for mark in (file["sha256"], path_mark(file["path"]))]
    return _Ledger(files, marks)


class OutputFolder:
    """A run gathers its results in `made`. They appear in the folder itself all at once, at its end."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.work, self.made = self.path / _OURS / "work", self.path / _OURS / "made"
        self.unfinished = self.path / _OURS / "unfinished"  # What a run left that stopped in a used folder.
        self._exchange = Exchange(self.path, self.path / _OURS / "publishing")
        self._ledger, self._marks = _Ledger(), list[str]()

    def _make(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise BadInput(f"{self.path} is a file. Name a folder for the results.")
        if not self.work.parent.is_dir() and not all(map(_is_litter, self.path.glob("*"))):
            raise BadInput(f"{self.path} holds other files, and no run made it. Name a new or empty folder.")
        self.work.mkdir(parents=True, exist_ok=True)

    def subfolder(self, name: str) -> Path:
        """A folder inside, for files that are no results."""
        self._make()
        (self.path / name).mkdir(exist_ok=True)
        return self.path / name

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            lock = FileLock(self.work.parent / "lock").acquire(timeout=0)
        except Timeout:
            raise BadInput(
                f"Another run is writing in {self.path}. Wait for it, or name another folder."
            ) from None
        with lock:
            self._exchange.recover()
            yield

    def recover(self) -> None:
        """Make the results whole, if a run was killed just as it published them."""
        if self._exchange.journal.exists():
            with self._locked():
                pass

    def _read_ledger(self) -> _Ledger:
        if (self.path / _LEDGER).exists():
            try:
                ledger = _Ledger(**json.loads((self.path / _LEDGER).read_text()))
            except (ValueError, TypeError):
                raise BadInput(f"{self.path / _LEDGER} is damaged. Name another folder.") from None
        else:
            ledger = _first_ledger(self.path) if (self.path / _FIRST_LEDGER).exists() else _Ledger()
        inside = {
            name: digest
            for name, digest in ledger.files.items()
            if ".." not in Path(name).parts and (self.path / name).parent.resolve().is_relative_to(self.path)
        }
        return _Ledger(inside, ledger.marks)

    @contextmanager
    def claimed(self, inputs: Iterable[Path], marks: Set[str], *, replace: bool = False) -> Iterator[None]:
        """Hold the folder for one run, whose cases have these `marks`."""
        self._make()
        with self._locked():
            self._ledger, self._marks = self._read_ledger(), sorted(marks)
            results = {self.path / name for name in self._ledger.files}
            for path in map(Path.resolve, inputs):
                if path in results or path.is_relative_to(self.work.parent):
                    raise BadInput(f"{path} is an input, and this run would replace it. Name another folder.")
            if self._ledger.marks and marks.isdisjoint(self._ledger.marks) and not replace:
                raise OtherCases(
                    f"{self.path} holds the results of other cases. Name another folder, or give --replace "
                    "to discard them."
                )
            if self.made.exists():
                shutil.rmtree(self.made)
            self.made.mkdir()
            yield

    def _require_free(self, names: Iterable[Path]) -> None:
        for name in names:
            if (self.path / name).exists() and name.as_posix() not in self._ledger.files:
                raise BadInput(f"{self.path / name} is not a run's own file, so it is kept. Move it away.")

    def gather(self, folder: Path) -> None:
        """Add the files under a folder to the run's results, at the same relative paths."""
        self._require_free(names := files_under(folder))
        for name in names:
            duplicate(folder / name, self.made / name)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A folder to write in, which is gathered if nothing goes wrong."""
        folder = self.work / f"staging-{os.urandom(6).hex()}"
        folder.mkdir()
        try:
            yield folder
            self.gather(folder)
        finally:
            shutil.rmtree(folder)

    def _keep_edited(self, old: list[Path]) -> list[Path]:
        """Add a copy of each result that the user has changed. The copies are theirs, and in no ledger."""
        copies = []
        for name, digest in zip(old, thread_map(file_hash, [self.path / name for name in old]), strict=True):
            if digest != self._ledger.files[name.as_posix()]:
                names = (name.with_stem(f"{name.stem} (edited{f' {n}' * (n > 1)})") for n in count(1))
                copies.append(next(copy for copy in names if not (self.path / copy).exists()))
                duplicate(self.path / name, self.made / copies[-1])
        return copies

    def publish(self, *, finished: bool) -> tuple[Path, list[Path]]:
        """Show what the run made. Returns where it is, and the copies that were kept of edited results.

        A run that did not finish never replaces the results of one that did.
        """
        if self.unfinished.exists():
            shutil.rmtree(self.unfinished)
        if self._ledger.marks and not finished:
            return self.made.rename(self.unfinished), []
        self._require_free(names := files_under(self.made))
        hashes = thread_map(file_hash, [self.made / name for name in names])
        ledger = _Ledger(dict(zip(map(Path.as_posix, names), hashes, strict=True)), self._marks * finished)
        (self.made / _OURS).mkdir()
        (self.made / _LEDGER).write_text(json.dumps(asdict(ledger)))
        old = [Path(name) for name in self._ledger.files if (self.path / name).is_file()]
        copies = self._keep_edited(old)
        old += [name for name in (_LEDGER, _FIRST_LEDGER) if (self.path / name).exists()]
        self._exchange.publish(old, self.made)
        return self.path, copies

    def prune(self, *, keep: Set[str]) -> None:
        """Remove the stored tasks that the same command would not use again."""
        for entry in self.work.iterdir():
            if entry.name not in keep:
                shutil.rmtree(entry, ignore_errors=True)

    def clean(self) -> int:
        """Remove all stored work, with its copies of the inputs. Returns the bytes that it held."""
        if not self.work.parent.is_dir():
            raise BadInput(f"{self.path} holds no stored work of a run.")
        # Format 1 set the last results aside in `earlier`. They stay, since they may be the only ones.
        folders = [self.work, self.made, self.unfinished, self.path / "meshlab-layers"]
        with self._locked():
            files = [(folder / name).stat() for folder in folders for name in files_under(folder)]
            for folder in filter(Path.is_dir, folders):
                shutil.rmtree(folder)
        return sum(file.st_size for file in files if file.st_nlink == 1)
