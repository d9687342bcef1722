"""Only our package is installed; the libraries are borrowed. benchmarks/install.py installs all."""

import json
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest

from benchmarks.install import CHECKOUT, as_a_stranger, requirement

pytestmark = pytest.mark.skipif(not (CHECKOUT / ".git").exists(), reason="not a git checkout")


def new_environment(folder, source):
    venv.create(folder / "my venv", symlinks=True)
    programs = folder / "my venv/bin"
    pip = (sys.executable, "-m", "pip", "--python", programs / "python")
    as_a_stranger(folder, *pip, "install", "--no-deps", "--no-compile", requirement(source, folder))
    [packages] = folder.glob("my venv/lib/*/site-packages")
    # A folder that a .pth names has its own .pth files unread, so the checkout stays out.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    script = (programs / "bench").read_text()
    assert "bench.cli.main" in script
    (programs / "dvc").write_text(script.replace("bench.cli.main", "dvc.cli"))
    (programs / "dvc").chmod(0o755)
    return programs


def installed_files(programs):
    [package] = programs.parent.glob("lib/*/site-packages/bench")
    files = [*package.rglob("*.*"), package.with_name("foldwise.pth")]
    return {
        file.relative_to(package.parent): file.read_bytes()
        for file in files
        if file.suffix != ".pyc"
    }


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return new_environment(tmp_path_factory.mktemp("wheel"), "wheel")


def test_a_wheel_and_git_install_every_file_of_the_package(programs, tmp_path):
    files = installed_files(programs)
    tracked = as_a_stranger(CHECKOUT, "git", "ls-files", "bench").splitlines()
    assert "bench/report/templates/page.html" in tracked
    assert {Path(name) for name in tracked if (CHECKOUT / name).exists()} <= set(files)
    assert installed_files(new_environment(tmp_path, "git")) == files


def test_an_installed_package_works_by_its_full_path(programs, tmp_path):
    study = tmp_path / "my study"
    where = as_a_stranger(
        tmp_path, programs / "python", "-c", "import bench; print(bench.__file__)"
    )
    assert Path(where).is_relative_to(programs.parent)

    (tmp_path / "my features").mkdir()
    rows = ["sample,patient,label"]
    for number, noise in enumerate(np.random.default_rng(0).normal(size=(30, 3))):
        np.save(tmp_path / f"my features/{number}.npy", noise + 9 * (number % 2))
        rows.append(f"{number},p{number},{'AB'[number % 2]}")
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    (tmp_path / "a.yaml").write_text("name: a\nencoder: {features: my features}\nhead: softmax")
    cohort = ("--table", "labels.csv", "--classes", "A,B")
    as_a_stranger(tmp_path, programs / "bench", "init", study.name, *cohort)
    for cut_short in ("dvc.lock", ".dvc/tmp/rwlock"):  # as a killed DVC leaves them
        (study / cut_short).write_text("")
    assert "stage 'manifest'" in as_a_stranger(study, programs / "dvc", "repro", "manifest")
    as_a_stranger(study, programs / "bench", "submit", "../a.yaml")
    board = json.loads(as_a_stranger(study, programs / "bench", "leaderboard", "--format", "json"))
    assert {row["name"]: row["value"] for row in board} == {"selector": 1, "ensemble": 1, "a": 1}
