import subprocess
import sys

import pytest

from shapefilters.core import compute
from shapefilters.core.backends import devices
from shapefilters.core.backends.devices import Work
from shapefilters.core.backends.gpu.tensors import Torch
from shapefilters.core.errors import BadInput
from shapefilters.core.registration import PublishedSettings, Settings


@pytest.fixture
def with_a_gpu(monkeypatch):
    monkeypatch.setattr(devices, "_has_gpu", lambda needed: True)
    monkeypatch.setattr(devices, "thread_count", lambda: 4)


@pytest.mark.usefixtures("with_a_gpu")
@pytest.mark.parametrize(
    ("settings", "fits", "expected"),
    [
        (Settings(), 1, "cpu"),
        (Settings(), 20, "cpu"),
        (Settings(), 900, "cuda"),
        (PublishedSettings(), 4, "cuda"),
    ],
)
def test_auto_takes_a_gpu_only_for_work_that_outlasts_its_start(settings, fits, expected):
    assert devices.chosen_device(" Auto", settings.work(20_000), fits) == expected
    assert devices.chosen_device("cpu", settings.work(20_000), fits) == "cpu"


@pytest.mark.usefixtures("with_a_gpu")
def test_auto_keeps_one_of_several_workers_on_its_core(monkeypatch):
    assert devices.chosen_device("auto", Work(1e6)) == "cuda"
    monkeypatch.setattr(compute, "thread_count", lambda: 0)
    assert devices.chosen_device("auto", Work(1e6)) == "cpu"


def test_auto_takes_the_cpu_where_there_is_no_gpu(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    assert devices.chosen_device("auto", Work(1e6)) == "cpu"


def test_auto_passes_over_a_gpu_that_does_not_start(monkeypatch):
    def broken(name):
        raise RuntimeError("Failed to find C compiler")

    monkeypatch.setattr(devices, "_has_driver", lambda: True)
    monkeypatch.setattr("shapefilters.core.backends.gpu.running.has_room", lambda needed: True)
    monkeypatch.setattr("shapefilters.core.backends.gpu.tensors.Torch", broken)
    monkeypatch.setattr(devices, "backend_for", devices.backend_for.__wrapped__)
    assert devices.chosen_device("auto", Work(1e6)) == "cpu"
    with pytest.raises(BadInput, match=r"'cuda' could not be started.*C compiler"):
        devices.backend_for("cuda")


@pytest.mark.parametrize("primitive", ["scatter", "guides", "take"])
def test_a_device_that_computes_wrongly_is_refused(monkeypatch, primitive):
    assert devices.backend_for.__wrapped__("cpu:0").name == "cpu:0"
    right = getattr(Torch, primitive)
    monkeypatch.setattr(Torch, primitive, lambda *arguments: right(*arguments) * 1.001)
    with pytest.raises(BadInput, match="differs from the CPU's"):
        devices.backend_for.__wrapped__("cpu:0")


def test_without_torch_a_device_asks_for_the_extra(monkeypatch):
    monkeypatch.setattr(devices, "find_spec", lambda name: None)
    assert devices.chosen_device("auto", Work(1e6)) == "cpu"
    with pytest.raises(BadInput, match=r"'cuda:3' is not available.*\[gpu\]"):
        devices.chosen_device("cuda:3", Work(1))


@pytest.mark.parametrize(("seconds", "driver"), [(0.2, True), (1e6, False)])
def test_a_small_job_or_a_machine_with_no_driver_does_not_import_torch(seconds, driver):
    script = f"import sys, shapefilters.core.backends.devices as d; d._has_driver = lambda: {driver}"
    script += f"; d.chosen_device('auto', d.Work({seconds}), 5)"
    subprocess.run([sys.executable, "-c", f"{script}; sys.exit('torch' in sys.modules)"], check=True)
