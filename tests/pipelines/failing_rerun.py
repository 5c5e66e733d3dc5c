"""Repeats a run once for each of its file operations, and makes that one fail or kill it.

Arguments: a scratch folder; `error` or `kill`; and `links` or `no links`, for the kind of file system.
"""

import itertools
import os
import shutil
import sys
from pathlib import Path

from shapefilters.io.meshes import write_mesh
from shapefilters.pipelines.folder import OutputFolder
from shapefilters.pipelines.inputs import find_inputs
from shapefilters.pipelines.runner import run
from shapefilters.session.steps import Step
from tests.shapes import blob

CHANGES = ("os.rename", "os.link", "os.symlink", "os.remove", "os.mkdir", "os.rmdir")
folder, how, links = Path(sys.argv[1]), sys.argv[2], sys.argv[3] == "links"
out, countdown = folder / "out", [-1, os.getpid()]


def interfere(event, arguments):
    if not links and event in ("os.link", "os.symlink"):
        raise OSError("This file system has no links.")
    writes = event in CHANGES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
    if writes and os.getpid() == countdown[1] and str(out) in repr(arguments):
        countdown[0] -= 1
        if countdown[0] == -1:
            if how == "kill":
                os._exit(1)
            raise PermissionError("It is open in another program.")


def results():
    """The files that a user sees. Those that hold times count by their names alone."""
    files = {
        str(p.relative_to(out)): p for p in out.rglob("*") if p.is_file() and ".shapefilters" not in p.parts
    }
    timed = ("run.json", "report.html")
    return {
        name: b"second" in p.read_bytes() if name in timed else p.read_bytes() for name, p in files.items()
    }


def first():
    run([Step("save_case_mesh", {"folder": "old"})], find_inputs([folder / "a.ply"]), out, name="first")


def second():
    run([Step("meshing_repair_surface")], find_inputs([folder / "a.ply"]), out, name="second")


def restore():
    shutil.rmtree(out)
    shutil.copytree(folder / "before", out)


write_mesh(folder / "a.ply", blob(1))
sys.addaudithook(interfere)
first()
(out / "notes.txt").write_text("The user's own.")
shutil.copytree(out, folder / "before")
old = results()
second()
new, seen = results(), set()
for operation in itertools.count():
    restore()
    if not os.fork():
        countdown[:] = operation, os.getpid()
        try:
            second()
        finally:
            os._exit(1 if countdown[0] < 0 else 0)
    if not os.wait()[1]:
        break
    assert (how == "kill" and not links) or results() in (old, new), operation
    OutputFolder(out).recover()
    assert results() in (old, new) and not any(map(Path.is_symlink, out.iterdir())), operation
    seen.add("old" if results() == old else "new")
    if operation % 8 == 0:
        second()
        assert results() == new, operation
print(operation, *sorted(seen))
