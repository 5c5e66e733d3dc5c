"""What the benchmarks share: the cost of a whole command, and the yardstick tools."""

import subprocess
import sys
import time
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

import psutil

from tests.commands import COMMAND
from tests.data import SHARED


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float  # The peak of the process and its workers together, with shared pages counted once.
    status: int


def cost_of(*arguments: object, program: list[str] = COMMAND) -> Cost:
    """Run `shapefilters`, or another program, start-up included."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [*program, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while True:
        try:
            status = process.wait(0.25)
            return Cost(time.perf_counter() - start, peak / 1e9, status)
        except psutil.TimeoutExpired:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
            except psutil.Error:
                continue


def yardstick(name: str) -> ModuleType:
    """`score` or `baseline`, the scripts that come with the public scans and share no code with ours."""
    sys.path.append(str(SHARED / "tools"))
    return import_module(name)
