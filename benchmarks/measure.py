"""The cost of a whole command."""

import subprocess
import time
from dataclasses import dataclass

import psutil

from tests.commands import COMMAND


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
