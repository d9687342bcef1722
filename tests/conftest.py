import os
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import settings
from xdist.scheduler import LoadFileScheduling

# Parallel workers share the cores, and two thread pools on one core ruin each other.
if workers := os.environ.get("PYTEST_XDIST_WORKER_COUNT"):
    os.environ["OMP_NUM_THREADS"] = str(max(1, (os.cpu_count() or 1) // int(workers)))

from tests.support import Shell, feature_workspace

# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# These go last, so that no worker is left alone with a long file.
QUICK_FOLDERS = {"cohort", "spec", "splits", "stats"}
# A worker takes a file at a time, but each of these whole, so that its fixtures are built once.
WHOLE_FOLDERS = {"api", "compute", "exports"}


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.parent.name in QUICK_FOLDERS)


class ByFixtures(LoadFileScheduling):
    def _split_scope(self, nodeid):
        file = Path(super()._split_scope(nodeid))
        return str(file.parent if file.parent.name in WHOLE_FOLDERS else file)


def pytest_xdist_make_scheduler(config, log):
    config.option.loadscopereorder = False  # or files with few tests, the slowest, would go last
    return ByFixtures(config, log)


@pytest.fixture(scope="session")
def evaluated_once(tmp_path_factory):
    shell = feature_workspace(tmp_path_factory.mktemp("evaluated"))
    shell.cold = True  # with a hash seed of its own, which later runs must agree with
    shell.bench("submit", shell.candidate("strong"), shell.candidate("weak", features="weak"))
    return shell.folder


@pytest.fixture
def evaluated(evaluated_once, tmp_path):
    """A workspace with `strong` and `weak` on its board, in a folder with an awkward name."""
    return Shell(shutil.copytree(evaluated_once, tmp_path / "my [study] it's"))
