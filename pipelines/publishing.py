"""Exchanging one set of files in a folder for another, so that the folder holds the old or the new, whole.

The folder has other files too, and may be a mount point or someone's working folder, so it cannot be
swapped itself. Each file first becomes a link through one pointer to its old self. Turning that pointer is
the step that publishes. The links then become plain files again. Where a system has no symbolic links, the
files change one by one, and `recover` undoes an exchange that was cut short.
"""

import filecmp
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def files_under(folder: Path) -> list[Path]:
    """The files in a folder and below, relative to it."""
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


def duplicate(source: Path, target: Path) -> None:
    """Give a file a second name, in place of any file of that name."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:  # Not every file system has links.
        shutil.copy2(source, target)


class Exchange:
    """`journal` is a folder on the same disk, which holds both sets of files while they are exchanged."""

    def __init__(self, folder: Path, journal: Path) -> None:
        self._folder, self.journal = folder, journal
        self._aside = journal.with_suffix(".aside")  # The journal before it is whole, and after its use.
        self._pointer, self._scratch = journal / "shown", journal / "scratch"

    def _names(self) -> list[Path]:
        return sorted({*files_under(self.journal / "old"), *files_under(self.journal / "new")})

    def _link(self, path: Path, target: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._scratch.unlink(missing_ok=True)
        self._scratch.symlink_to(os.path.relpath(target, path.parent.resolve()), target.is_dir())
        self._scratch.replace(path)

    def _settle(self, version: str) -> None:
        """Leave one set as plain files, and end the exchange."""
        for name in self._names():
            kept, shown = self.journal / version / name, self._folder / name
            if not kept.exists():
                shown.unlink(missing_ok=True)
                with suppress(OSError):  # It is not empty.
                    os.removedirs(shown.parent)
            elif shown.is_symlink() or not (shown.exists() and filecmp.cmp(kept, shown)):
                shown.parent.mkdir(parents=True, exist_ok=True)
                duplicate(kept, self._scratch)
                self._scratch.replace(shown)
        self.journal.rename(self._aside)
        shutil.rmtree(self._aside, ignore_errors=True)

    def recover(self) -> None:
        """End an exchange that was cut short, with the set that it showed."""
        if self.journal.exists():
            self._settle(self._pointer.readlink().name if self._pointer.is_symlink() else "old")
        if self._aside.exists():
            shutil.rmtree(self._aside)

    def publish(self, old: Iterable[Path], new: Path) -> None:
        """Show the files under `new`, which is used up, in place of those with the relative paths `old`."""
        (self._aside / "old").mkdir(parents=True)
        for name in old:
            duplicate(self._folder / name, self._aside / "old" / name)
        new.rename(self._aside / "new")
        self._aside.rename(self.journal)
        try:
            with suppress(OSError):
                if os.name == "posix":  # Windows cannot turn a link to a folder in one step.
                    self._link(self._pointer, self.journal / "old")
            if self._pointer.is_symlink():
                for name in self._names():
                    self._link(self._folder / name, self._pointer / name)
                self._link(self._pointer, self.journal / "new")
            self._settle("new")
        except BaseException:
            with suppress(OSError):  # Then the next run recovers.
                self.recover()
            raise
