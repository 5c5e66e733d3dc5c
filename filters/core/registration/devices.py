"""Choosing a back end. Torch is imported only if it is asked for, or would pay."""

from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from subprocess import SubprocessError

from shapefilters.core.compute import thread_count
from shapefilters.core.errors import BadInput
from shapefilters.core.registration.backend import Backend
from shapefilters.core.registration.cpu import Cpu

_GPU_START = 6.0  # Seconds to import torch, start CUDA and load the kernels.


def checked_device(device: str) -> str:
    """The plain name of "auto", "cpu", or a torch device that is there."""
    name = device.strip().lower()
    if name not in ("auto", "cpu"):
        if not find_spec("torch"):
            raise BadInput(
                f"The device {device!r} is not available, since torch is not installed. "
                """Use 'cpu', or run in the project: pip install ".[gpu]\""""
            )
        from shapefilters.core.registration.gpu.running import device_named

        device_named(name)
    return name


@cache
def backend_for(device: str) -> Backend:
    """The back end for "cpu", or for a torch device. A process has one for each."""
    if device == "cpu":
        return Cpu()
    from shapefilters.core.registration.gpu.tensors import Torch

    try:
        return Torch(device)
    except (RuntimeError, OSError, SubprocessError) as error:  # It is busy, or Triton has no C compiler.
        raise BadInput(f"The device {device!r} could not be started ({error}). Use 'cpu'.") from None


def _has_gpu() -> bool:
    if not (find_spec("torch") and find_spec("triton")):
        return False
    from shapefilters.core.registration.gpu.running import has_room

    with suppress(BadInput):
        return has_room() and bool(backend_for("cuda"))
    return False


def chosen_device(device: str, seconds: float, fits: int) -> str:
    """The name of the device for so many fits, whose steps each take so long on one core.

    "auto" is a GPU if that saves more than it takes to start. The choice goes by the work and the
    machine alone, never by a clock, so the same command gives the same result.
    """
    if (name := checked_device(device)) != "auto":
        return name
    return "cuda" if seconds * -(-fits // thread_count()) > _GPU_START and _has_gpu() else "cpu"
