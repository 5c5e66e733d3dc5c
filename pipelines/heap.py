"""How a process of a run treats the memory that it frees."""

import ctypes
import platform
from functools import cache

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's names, from malloc.h.


@cache
def keep_freed_memory() -> None:
    """Reuse the memory of short-lived arrays, up to 128 MB.

    Dask tells glibc to return it to the system at once, and the page faults then take two fifths of a run.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_TRIM_THRESHOLD, 128 << 20)
        mallopt(_MMAP_THRESHOLD, 32 << 20)
