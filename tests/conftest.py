import sys

import pytest
from filelock import FileLock

from tests.commands import command

if sys.platform == "win32":  # These need MeshLab's plugin, torch, forks, signals or resource limits.
    collect_ignore = ["meshlab_plugin", "gpu", "core/backends/test_devices.py", "core/test_cache.py"]
    collect_ignore += ["io/test_limits.py", "pipelines/test_publishing.py", "pipelines/test_resume.py"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One process takes a whole file, for its fixtures, and all of MeshLab's tests, for the built plugin."""
    for item in items:
        in_meshlab = item.path.parent.name == "meshlab_plugin"
        item.add_marker(pytest.mark.xdist_group("meshlab" if in_meshlab else item.nodeid.split(".py")[0]))


@pytest.fixture(scope="session")
def demo(tmp_path_factory, worker_id):
    """Gives the output folder of a pipeline's demo, which runs once for all tests. Do not change it."""
    own = tmp_path_factory.getbasetemp()
    shared = own if worker_id == "master" else own.parent

    def run(pipeline):
        with FileLock(shared / f"{pipeline}.lock"):
            if not (passed := shared / f"{pipeline}.passed").exists():
                done = command("demo", pipeline, "-o", shared / pipeline)
                assert done.returncode == 0, done.stderr
                passed.touch()
        return shared / pipeline

    return run
