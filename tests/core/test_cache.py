"""Kernels are kept on disk wherever the package is installed."""

import os
import subprocess
import sys

PROGRAM = """
from shapefilters.core.compute import kernel, on_first_compilation

on_first_compilation(lambda: print("compiles"))

@kernel
def one():
    return 1

@kernel
def two():
    return 2

print(one() + two())
"""


def test_with_no_writable_package_or_home_a_kernel_compiles_once_and_says_so(tmp_path):
    (tmp_path / "shapefilters_probe.py").write_text(PROGRAM)
    (tmp_path / "__pycache__").touch()  # Files where the folders would be stop root as well.
    (tmp_path / "home").touch()
    places = {"HOME": tmp_path / "home", "TMPDIR": tmp_path, "PYTHONPATH": tmp_path, "PATH": os.defpath}
    run = [sys.executable, "-c", "import shapefilters_probe"]
    outputs = [subprocess.check_output(run, env=places, text=True).split() for _ in range(2)]
    assert outputs == [["compiles", "3"], ["3"]]
    assert (tmp_path / f"shapefilters-{os.getuid()}").stat().st_mode & 0o777 == 0o700
