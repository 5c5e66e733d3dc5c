import sys
from functools import cache

import pytest

from tests.commands import command

if sys.platform == "win32":  # These need MeshLab's plugin, torch, forks, signals or resource limits.
    collect_ignore = ["meshlab_plugin", "gpu", "core/backends/test_devices.py", "core/test_cache.py"]
    collect_ignore += ["io/test_limits.py", "pipelines/test_publishing.py", "pipelines/test_resume.py"]


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """Gives the output folder of a pipeline's demo, which runs once for all tests. Do not change it."""

    @cache
    def run(pipeline):
        out = tmp_path_factory.mktemp(pipeline)
        done = command("demo", pipeline, "-o", out)
        assert done.returncode == 0, done.stderr
        return out

    return run
