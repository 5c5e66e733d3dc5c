"""Whole runs beside those of another release, one after the other, with start-up included.

    python -m benchmarks.releases OTHER [aortas] [mouse] [molars]

OTHER is the `shapefilters` command of that release, in an environment of its own.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.measure import cost_of
from benchmarks.runs import synthetic
from tests.commands import COMMAND, cases
from tests.data import DATA

JOBS = {
    "aortas": ("aorta_ssm", lambda scratch: synthetic(scratch / "walls", 47)),
    "mouse": ("gpsa", lambda scratch: DATA / "mouse"),
    "molars": ("gpsa", lambda scratch: DATA / "landmarked_molars"),
}


def megabytes(folder):
    """What a folder takes on disk. A file with two names counts once."""
    return sum({path.stat().st_ino: path.stat().st_size for path in folder.rglob("*")}.values()) / 1e6


def compare(job, other, scratch):
    pipeline, inputs = JOBS[job][0], JOBS[job][1](scratch)
    cells, seconds = [job], []
    for name, program in {"other": [other], "this": COMMAND}.items():
        few = sorted(path for path in inputs.iterdir() if path.suffix in (".ply", ".stl", ".off", ".obj"))[:3]
        cost_of("run", pipeline, *few, "-o", scratch / f"{name}-compiling", program=program)
        cost = cost_of("run", pipeline, inputs, "-o", scratch / name, program=program)
        statuses = [case["status"] for case in cases(scratch / name).values()]
        size, passed = megabytes(scratch / name) / len(statuses), statuses.count("ok")
        cells.append(f"{cost.seconds:.1f} s, {cost.gigabytes:.1f} GB, {size:.1f} MB a case, {passed} ok")
        seconds.append(cost.seconds)
    print(f"| {' | '.join(cells)} | {seconds[0] / seconds[1]:.2f} |", flush=True)


if __name__ == "__main__":
    print("| Job | The other release | This one | Times faster |\n|---|---|---|---|")
    for job in sys.argv[2:] or JOBS:
        with tempfile.TemporaryDirectory() as folder:
            compare(job, sys.argv[1], Path(folder))
