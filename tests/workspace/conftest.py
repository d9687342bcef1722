import shutil

import pytest

from benchmarks.tiny_study import register_study
from tests.support import Shell


@pytest.fixture(scope="session")
def tiny_registered(tmp_path_factory):
    return register_study(tmp_path_factory.mktemp("registered"), analyses=False).folder


@pytest.fixture(scope="session")
def tiny_finished(tiny_registered, tmp_path_factory):
    folder = shutil.copytree(tiny_registered, tmp_path_factory.mktemp("finished") / "study")
    Shell(folder).repro()
    return folder


@pytest.fixture
def tiny(tiny_finished, tmp_path):
    """`stain` and `given` are on its board, and `late.yaml` is yet to be submitted."""
    return Shell(shutil.copytree(tiny_finished, tmp_path / "my [study] it's"))
