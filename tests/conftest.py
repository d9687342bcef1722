import os
import shutil

import pytest
from hypothesis import settings

# Parallel workers share the cores, and two thread pools on one core ruin each other.
if workers := os.environ.get("PYTEST_XDIST_WORKER_COUNT"):
    os.environ["OMP_NUM_THREADS"] = str(max(1, (os.cpu_count() or 1) // int(workers)))

from tests.support import Shell, feature_workspace

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def evaluated_once(tmp_path_factory):
    shell = feature_workspace(tmp_path_factory.mktemp("evaluated"))
    shell.bench("submit", shell.candidate("strong"), shell.candidate("weak", features="weak"))
    return shell.folder


@pytest.fixture
def evaluated(evaluated_once, tmp_path):
    """A workspace with `strong` and `weak` on its board, in a folder with an awkward name."""
    return Shell(shutil.copytree(evaluated_once, tmp_path / "my [study] it's"))
