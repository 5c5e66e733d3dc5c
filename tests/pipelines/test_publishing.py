"""Whichever file operation of a rerun fails, the folder has the old results or the new, whole."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(("how", "links"), [("error", "links"), ("kill", "links"), ("kill", "no links")])
def test_each_file_operation_of_a_rerun_fails_in_turn(tmp_path, how, links):
    done = subprocess.run(
        [sys.executable, "-m", "tests.pipelines.failing_rerun", tmp_path, how, links],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"NUMBA_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    operations, *outcomes = done.stdout.split()
    assert int(operations) > 30 and outcomes == ["new", "old"]
