"""What it costs to hand a layer to a filter and to take its changes back, in PyMeshLab and in MeshLab.

The filter itself does next to nothing. MeshLab's time is the one in its log, which leaves out drawing.
"""

import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import shapefilters
from benchmarks.timing import best_time, row
from shapefilters.io.meshes import write_mesh
from shapefilters.registry import filters
from tests.meshlab_plugin import gui, probes
from tests.meshsets import meshset
from tests.shapes import tube

# The mesh, and the most milliseconds for PyMeshLab and for the bridge.
SIZES = {"20k": (tube(around=100, along=200), 30, 50), "1M": (tube(around=1000, along=1000), 1000, 1000)}
PROBE = filters()[probes.compute_probe_cost.__name__]
CHANGES = PROBE.parameters["change"].choices


def report(host: str, size: str, change: str, milliseconds: float, most: int) -> None:
    row(
        f"{host}, {size} vertices, new {change}",
        f"≤ {most} ms",
        f"{milliseconds:.0f} ms",
        milliseconds <= most,
    )


def in_pymeshlab() -> None:
    for size, (mesh, most, _) in SIZES.items():
        for change in CHANGES:
            call = partial(getattr(shapefilters, PROBE.name), meshset(tube=mesh), change=change)
            report("PyMeshLab", size, change, 1000 * best_time(call), most)


def milliseconds_in(window: gui.Gui, change: str) -> float:
    dialog, times = window.choose(PROBE.title, change=change), []
    for _ in range(3):
        window.press_apply(dialog)
        times += re.findall(r"in (\d+) msec", window.log_until("Applied filter")[-1])
    window.close_dialog(dialog)
    return min(map(float, times))


def in_meshlab(folder: Path) -> None:
    gui.install(folder)
    for size, (mesh, _, most) in SIZES.items():
        write_mesh(folder / "tube.ply", mesh)
        with gui.Gui(folder, folder, ["tube.ply"]) as window:
            for change in CHANGES:
                report(f"MeshLab {window.version}", size, change, milliseconds_in(window, change), most)


def all_filters() -> None:
    test = Path(gui.__file__).with_name("test_all_filters.py")
    done = subprocess.run([sys.executable, "-m", "pytest", test, "-k", "python_gives"], capture_output=True)
    count = sum(spec.function.__module__ != probes.__name__ for spec in filters().values())
    equal = done.returncode == 0
    row("Filters that give Python's results in MeshLab", f"all {count}", "all" if equal else "not all", equal)


if __name__ == "__main__":
    in_pymeshlab()
    if gui.can_run():
        with tempfile.TemporaryDirectory() as scratch:
            in_meshlab(Path(scratch))
        all_filters()
    else:
        print(f"MeshLab's part needs the plugin's build tools, and {', '.join(gui.PROGRAMS)}.")
