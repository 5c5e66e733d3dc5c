"""Every filter through every interface, at its usual size and at ten times the vertices.

Python is a warm call on a pymeshlab.MeshSet. `apply` and `run` are whole commands, from start-up to report;
a script also holds the steps that its filter needs first. Each cell has seconds at both sizes, and peak GB at
the larger. Growth is that of Python's time, with ten times the vertices and with ten times the cases.
It takes about twelve minutes on two cores.
"""

import argparse
import multiprocessing
import resource
import shutil
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np

import shapefilters
from benchmarks.measure import cost_of
from benchmarks.peers import PEERS
from benchmarks.scenes import SCENES, SETS, write_set
from benchmarks.timing import row
from shapefilters.document import Document
from shapefilters.io.meshes import read_mesh
from shapefilters.layers import Layer
from shapefilters.registry import filters
from tests.commands import cases, script
from tests.meshsets import meshset

USUAL, MORE_VERTICES, MORE_CASES = (1, 1), (1, 10), (10, 1)  # Factors on the cases and on the vertices.
# n log n grows 12.5 times from 10,000 vertices. The rest is for arrays that outgrow the processor's cache.
MOST_GROWTH = 15
BRIEF = 0.1  # A call of fewer seconds is too short for its growth to mean anything.
REPEATED = 0.7  # A call is repeated until it has had this many seconds, or three runs.
SLOW_PEER = 0.6  # A peer that needs more seconds at the usual size is spared the larger.
START_UP = 0.3


def apart(function, *arguments):
    """Call a function in a process of its own, which has its own peak of memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def inputs(root, scene, size):
    """A scene's folder and its mesh files, which are generated when first needed."""
    folder = root / f"{scene.meshes}-{size[0]}-{size[1]}"
    if not folder.exists():
        apart(write_set, scene.meshes, folder, *size)
    files = sorted(folder.glob("[0-9]*/*.ply"), key=lambda path: int(path.parent.name))
    return folder, files[: scene.count]


def call(name, values, host):
    if isinstance(host, Document):
        filters()[name](host, values)
    else:
        getattr(shapefilters, name)(host, **values)


def document(**meshes):
    return Document(dict(enumerate(Layer(name, mesh, case=name) for name, mesh in meshes.items())))


def timed(function, lend, first, folder, files, most=3):
    """The least seconds of a function. Each run gets its meshes anew from `lend`, after the `first` steps."""
    times, start = [], time.perf_counter()
    with chdir(folder):
        while len(times) < most and time.perf_counter() < start + REPEATED:
            host = lend(**{path.stem: read_mesh(path) for path in files})
            for step in first:
                call(*step, host)
            before = time.perf_counter()
            function(host)
            times.append(time.perf_counter() - before)
    return min(times)


def in_python(function, lend, first, sizes, patience=np.inf):
    """The seconds and the peak GB so far at each size, unless the first takes too long."""
    warnings.simplefilter("ignore")
    seconds_at, times, peaks = partial(timed, function, lend, first), [], []
    seconds_at(*sizes[0], most=1)  # Imports, and loads the compiled code.
    for size in sizes:
        seconds = seconds_at(*size)
        if times and seconds > MOST_GROWTH * times[0] and patience == np.inf:
            seconds = min(seconds, seconds_at(*size))  # On a virtual machine, memory is slow when first used.
        times.append(seconds)
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9)
        if times[0] > patience:
            break
    return times, peaks


def as_command(way, name, scene, folder, files):
    if way == "apply":
        arguments = [name, *(f"--set={key}={value}" for key, value in scene.values.items())]
    else:
        arguments = [script(folder / "script.mlx", *scene.before, (name, scene.values))]
    with chdir(folder):
        shutil.rmtree("out", ignore_errors=True)
        cost = cost_of(
            way, *arguments, *files, "-o", "out", *(["--metadata", scene.table] * bool(scene.table))
        )
    if cost.status > 1 or any(case["status"] == "failed" for case in cases(folder / "out").values()):
        raise RuntimeError(f"A case failed in `shapefilters {way}`.")
    return cost


def listed(ratios):
    return ", ".join(f"{ratio:.1f}" for ratio in ratios)


def cell(times, gigabytes):
    return f"{', '.join(f'{seconds:.{3 if seconds < 0.1 else 2}f}' for seconds in times)}; {gigabytes:.1f}"


def closest_peer(name, sizes, own):
    """The cells of the peer that comes closest, and the least ratio of its time to ours.

    MeshLab's filters are compared with the call on a MeshSet, and the others with the filter on arrays.
    """
    found, ours = [], {meshset: own}
    for peer in PEERS[name]:
        lend = meshset if peer.__name__.startswith("meshlab") else document
        times, peaks = apart(in_python, peer, lend, (), sizes, SLOW_PEER)
        if lend not in ours:
            function = partial(call, name, SCENES[name].values)
            ours[lend] = apart(in_python, function, lend, (), sizes[: len(times)])[0]
        ratios = [theirs / seconds for theirs, seconds in zip(times, ours[lend], strict=False)]
        found.append((min(ratios), f"{peer.__name__}: {cell(times, peaks[-1])}", listed(ratios)))
    return min(found)


def measure(root, name, commands):
    """Print a filter's line, and return what it misses."""
    scene, misses = SCENES[name], []
    sizes = [inputs(root, scene, size) for size in (USUAL, MORE_VERTICES)]
    first = [*scene.before, *[("set_case_metadata", {"table": scene.table})] * bool(scene.table)]
    more_cases = [inputs(root, scene, MORE_CASES)] if scene.count is None else []
    times, peaks = apart(in_python, partial(call, name, scene.values), meshset, first, sizes + more_cases)
    limits = MOST_GROWTH, MOST_GROWTH * (10 if scene.all_pairs else 1)
    if any(seconds > max(most * times[0], BRIEF) for seconds, most in zip(times[1:], limits, strict=False)):
        misses.append("grows faster than n log n")
    cells = [name, f"{len(sizes[0][1])} × {SETS[scene.meshes][2] // 1000}k", cell(times[:2], peaks[1])]
    cells.append(listed(seconds / times[0] for seconds in times[1:]))
    for way in "apply", "run":
        possible = commands and not (way == "apply" and scene.before)
        costs = [as_command(way, name, scene, *size) for size in sizes if possible]
        cells.append(cell([cost.seconds for cost in costs], costs[-1].gigabytes) if costs else "")
    ratio, *of_peer = closest_peer(name, sizes, times) if name in PEERS else (np.inf, "", "")
    if ratio < 2:
        misses.append("not twice as fast as its peer")
    print(f"| {' | '.join(cells + of_peer)} |{' MISSED: ' * bool(misses)}{', '.join(misses)}", flush=True)
    return misses


def start_up():
    for what, arguments in {
        "import shapefilters": ("-c", "import shapefilters"),
        "shapefilters --help": ("-m", "shapefilters.pipelines.cli", "--help"),
    }.items():
        seconds = min(cost_of(*arguments, program=[sys.executable]).seconds for _ in range(3))
        row(f"`{what}`", f"{START_UP} s", f"{seconds:.2f} s", seconds < START_UP)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FILTER", help="by default, all")
    parser.add_argument("--python", action="store_true", help="leave out the commands")
    parser.add_argument("--inputs", type=Path, metavar="FOLDER", help="keep the generated files here")
    options = parser.parse_args()
    names = options.names or list(filters())
    if lacking := [name for name in names if name not in SCENES]:
        parser.error(f"benchmarks/scenes.py has no scene for {', '.join(lacking)}")
    start_up()
    print("\n| Filter | Usual size | Python | Growth | `apply` | `run` | Closest peer | Its time over ours |")
    print("|---" * 8 + "|", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        root = (options.inputs or Path(scratch)).absolute()
        met, failed = 0, []
        for name in names:
            try:
                met += not measure(root, name, not options.python)
            except Exception as error:  # The others are still worth their time.
                failed.append(name)
                print(f"| {name} | FAILED: {error!r} |", flush=True)
    print(f"\n{met} of {len(names)} filters meet their goals.")
    if failed:
        sys.exit(f"These failed on their scenes: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
