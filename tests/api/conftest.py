import shutil

import pytest

from bench.workspace import pipeline
from bench.workspace.layout import Workspace
from tests.api.api_support import follow, run_stages


@pytest.fixture(scope="session")
def documented(tmp_path_factory):
    """The folder that holds `study`, after the three pages on adding things have been followed."""
    folder = tmp_path_factory.mktemp("documented")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline, "reproduce", run_stages)
        study, _ = follow("adding-a-cohort.md", folder)
        shutil.copytree(folder, folder.with_name(f"{folder.name}-bare"))
        for page in ("adding-an-encoder.md", "adding-a-head.md"):
            follow(page, study)
    return folder


def _entered(source, tmp_path, monkeypatch):
    root = shutil.copytree(source, tmp_path / "my [lab] it's") / "study"
    monkeypatch.setattr(pipeline, "reproduce", run_stages)
    monkeypatch.chdir(root)
    return Workspace(root)


@pytest.fixture
def study(documented, tmp_path, monkeypatch):
    return _entered(documented, tmp_path, monkeypatch)


@pytest.fixture
def bare(documented, tmp_path, monkeypatch):
    """With the baseline alone."""
    return _entered(documented.with_name(f"{documented.name}-bare"), tmp_path, monkeypatch)
