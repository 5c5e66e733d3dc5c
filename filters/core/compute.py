"""Compiled kernels, and the threads that run them.

Kernels release the GIL and run on a shared thread pool. Unlike numba's `parallel=True`, this
compiles quickly, nests safely, and does not meet the TBB that PyMeshLab bundles.
"""

import mmap
import os
import stat
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event

F = TypeVar("F", bound=Callable)
T = TypeVar("T")
R = TypeVar("R")
Map = Callable[[Callable, Iterable], list]  # How a cohort's work is shared out.

# Infinities and NaN keep their meaning, and sums keep their order.
_FAST_MATH = {"contract", "nsz", "arcp"}
_this_thread = threading.local()


def _private_folder() -> str:
    """A temporary folder that outlasts a run. What is cached there is run, so no one else may write in it."""
    if sys.platform == "win32":  # There each user has a temporary folder.
        return str(Path(tempfile.gettempdir(), "shapefilters"))
    folder = Path(tempfile.gettempdir(), f"shapefilters-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    found = folder.lstat()
    is_ours = (found.st_uid, found.st_mode) == (os.getuid(), stat.S_IFDIR | 0o700)
    return str(folder) if is_ours else tempfile.mkdtemp()


def kernel(function: F) -> F:
    """Compile a function on its first call, and keep the result on disk."""
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath=_FAST_MATH)(function)
    try:
        compiled.enable_caching()
    except RuntimeError:  # Neither the package's folder nor the user's home can be written.
        numba.config.CACHE_DIR = _private_folder()
        compiled.enable_caching()
    return compiled


def on_first_compilation(call: Callable[[], None]) -> None:
    """Make one call when a kernel is first not found on disk, in this process or in any of its forks."""
    called = mmap.mmap(-1, 1)

    class Listener(event.Listener):
        def on_start(self, started: Any) -> None:
            if not called[0] and started.data["dispatcher"].py_func.__module__.startswith("shapefilters"):
                called[0] = 1
                call()

        def on_end(self, ended: Any) -> None: ...

    event.register("numba:compile", Listener())


def helper(function: F) -> F:
    """Mark a small function that only kernels call. It needs no Python wrapper, so it compiles faster."""
    return numba.njit(
        error_model="numpy",
        fastmath=_FAST_MATH,
        forceinline=True,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
    )(function)


class _Unlocked(cached_property):
    """`cached_property` without the lock by which Python 3.11 makes all instances wait for one another."""

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else vars(instance).setdefault(self.attrname, self.func(instance))


def cached(method: Callable[[Any], T]) -> "cached_property[T]":
    """A property that is computed once, and that threads can compute for different objects at once."""
    return _Unlocked(method)


def thread_count() -> int:
    """How many threads the caller may use: `NUMBA_NUM_THREADS`, unless it was limited."""
    return getattr(_this_thread, "limit", None) or numba.config.NUMBA_NUM_THREADS


def has_all_threads() -> bool:
    """Whether no others work beside the caller."""
    return thread_count() == numba.config.NUMBA_NUM_THREADS


def limit_threads(count: int | None) -> None:
    """Limit the calling thread's use of the cores, because others work beside it. None lifts the limit."""
    _this_thread.limit = count


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count(), initializer=limit_threads, initargs=(1,))


if hasattr(os, "register_at_fork"):  # Threads do not survive a fork.
    os.register_at_fork(after_in_child=_pool.cache_clear)


def plain_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`map` in the calling thread."""
    return [function(item) for item in items]


def thread_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`map` on all cores, in order."""
    items = list(items)
    if len(items) < 2 or thread_count() == 1:
        return plain_map(function, items)
    return list(_pool().map(function, items))


def in_background(function: Callable[[], R]) -> Callable[[], R]:
    """Start a function on another core, if there is one. What is returned gives its result."""
    return function if thread_count() == 1 else _pool().submit(function).result


def in_slices(function: Callable[[slice], object], count: int, *, grain: int = 4096) -> None:
    """Call a function on slices that cover `range(count)`, on all cores.

    The slices depend on `count` and `grain` alone, so results do not depend on the machine.
    """
    size = max(grain, -(-count // 64))
    thread_map(function, [slice(start, start + size) for start in range(0, count, size)])
