"""Timing, and the table that the benchmarks print."""

import time
from collections.abc import Callable


def best_time(function: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of several runs, in seconds. With two or more, that is a warm one."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def row(what: str, target: str, measured: str, met: bool | None = None) -> None:
    """Print one line of a Markdown table."""
    print(f"| {what} | {target} | {measured} |{' MISSED' if met is not None and not met else ''}", flush=True)
