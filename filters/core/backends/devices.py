"""Choosing a back end. Torch is imported only if it is asked for, or would pay."""

import ctypes
import os
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

from shapefilters.core.backends.backend import FullBackend
from shapefilters.core.backends.cpu import Cpu
from shapefilters.core.compute import has_all_threads, thread_count
from shapefilters.core.errors import BadInput

_GPU_START = 8.0  # Seconds to import torch, start CUDA, load the kernels and make the trial.


class Work(NamedTuple):
    """About what one fit costs, from the figures of `benchmarks/gpu.py`."""

    seconds: float  # On one core.
    gpu_seconds: float = 0.0  # With the host's part, which does not spread well over threads.
    gpu_bytes: float = 0.0


def checked_device(device: str) -> str:
    """The plain name of "auto", "cpu", or a torch device that is there."""
    name = device.strip().lower()
    if name not in ("auto", "cpu"):
        if not find_spec("torch"):
            raise BadInput(
                f"The device {device!r} is not available, since torch is not installed. "
                """Use 'cpu', or run in the project: pip install ".[gpu]\""""
            )
        from shapefilters.core.backends.gpu.running import device_named

        device_named(name)
    return name


@cache
def backend_for(device: str) -> FullBackend:
    """The back end for "cpu", or for a torch device. A process has one for each."""
    if device == "cpu":
        return Cpu()
    from shapefilters.core.backends.gpu.tensors import Torch
    from shapefilters.core.registration.trial import repeats_the_cpu

    try:
        if repeats_the_cpu(backend := Torch(device)):
            return backend
        cause = "its trial fit differs from the CPU's"
    except Exception as error:  # It is busy or too old, or Triton has no C compiler. Each has its own error.
        cause = str(error)
    raise BadInput(f"The device {device!r} could not be started ({cause}). Use 'cpu'.")


def _has_driver() -> bool:
    """Whether NVIDIA's driver is installed. Torch takes seconds to say so."""
    with suppress(OSError):
        return bool(ctypes.CDLL("nvcuda" if os.name == "nt" else "libcuda.so.1"))
    return False


def _has_gpu(free_bytes: float) -> bool:
    if not (_has_driver() and find_spec("torch") and find_spec("triton")):
        return False
    from shapefilters.core.backends.gpu.running import has_room

    with suppress(BadInput):
        return has_room(free_bytes) and bool(backend_for("cuda"))
    return False


def chosen_device(device: str, work: Work, fits: int = 1) -> str:
    """The name of the device for so many fits.

    "auto" is a GPU if that saves more than it takes to start. The choice goes by the work and the
    machine, never by a clock. One of several workers keeps to its core, since they would queue for the GPU.
    """
    if (name := checked_device(device)) != "auto":
        return backend_for(name).name
    pays = work.seconds * -(-fits // thread_count()) > _GPU_START + work.gpu_seconds * fits
    return "cuda" if pays and has_all_threads() and _has_gpu(work.gpu_bytes) else "cpu"
