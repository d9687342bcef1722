"""`bench report` as a command, and what the board stage writes for readers."""

import json
import subprocess
import sys

import pytest

from bench.spec.errors import BenchError, SettingsError
from bench.workspace import reporting, rollback
from bench.workspace.layout import Workspace
from bench.workspace.registry import Registry
from bench.workspace.stages import board, inventory
from bench.workspace.submitting import withdraw
from bench.workspace.sweeping import run_sweep
from bench.workspace.verification import verify
from tests.report.studies import MARK, marked_workspace, published_files, register, run_stages


def write(shell, **options):
    workspace = Workspace(shell.folder)
    request = reporting.Request(workspace.report, None, [], "sample", [], False, False)
    return reporting.write(workspace, request._replace(**options))


def rebuild(workspace):
    inventory.run(workspace)
    board.run(workspace)


def test_a_repaired_nominal_split_is_told_without_its_patients(tmp_path, capsys):
    protocol = {"splits": {"column": "set", "repair": True}, "inner_folds": 2}
    shell = marked_workspace(tmp_path, protocol, nominal=True)
    run_stages(shell)
    assert "There are no candidates yet" in (shell.folder / "leaderboard/README.md").read_text()
    with pytest.raises(BenchError, match="no candidates yet"):
        write(shell)
    register(shell, shell.candidate("細胞", f"{MARK}-good"))
    run_stages(shell)
    workspace, design = Workspace(shell.folder), shell.folder / "later.yaml"
    base = {"head": "softmax", "encoder": {"features": f"{MARK}-good"}}
    design.write_text(json.dumps({"base": base, "factors": {"C": [1, 2]}}))
    run_sweep(workspace, design, {}, run=False)
    rebuild(workspace)
    assert f"({MARK}-p15) moved" in " ".join(shell.bench("leaderboard").stdout.split())
    write(shell, weight="patient", metrics=["ece"])
    said = capsys.readouterr().err
    assert "The PDFs' font lacks 細, 胞" in said and "brings them up to date: sweep later." in said
    files = published_files(shell.folder)
    assert not any(MARK.encode() in content for content in files.values())
    for name in ("README.md", "report/index.html", "report/methods.txt"):
        assert b"leaked, so 1 sample of 1 patient moved" in files[name]
    methods = files["report/methods.txt"].decode()
    for said in (
        "18 samples from 9 patients",
        "3 unordered classes",
        "A published split was adopted (1 repeat of 1 test set), and 2 inner folds were drawn",
        "inner balanced accuracy",
        "each patient the same weight",
    ):
        assert said in methods
    assert (
        "report/figures/board-ece.pdf" in files and b'id="sweeps"' not in files["report/index.html"]
    )
    assert b"qwk" not in files["report/index.html"] and "kappa" not in methods
    assert b"never tested by the published split,30" in files["report/tables/flow.csv"]
    with pytest.raises(SettingsError, match="needs ordered classes"):
        write(shell, metrics=["qwk"])


def test_a_report_is_the_same_again_and_follows_the_board(evaluated):
    evaluated.bench("report")
    first = published_files(evaluated.folder)
    assert b"3 repeats of 5 outer folds, each with 3 inner" in first["report/methods.txt"]
    write(evaluated)
    assert published_files(evaluated.folder) == first

    with pytest.raises(SettingsError, match='Did you mean "weak"'):
        write(evaluated, rows=["week"])
    with pytest.raises(SettingsError, match="belongs to the pipeline"):
        write(evaluated, folder=evaluated.folder / "store/inventory")
    assert "takes a folder" in evaluated.bench("report", "-o", "page.html", status=2).stderr
    evaluated.edit("labels.csv", "s.00,p0,G1", "s.00,p0,G2")
    with pytest.raises(BenchError, match=r"out of date. Changed since: labels\.csv"):
        write(evaluated)
    assert published_files(evaluated.folder) == first


def test_dvc_metrics_diff_shows_a_change_of_the_headline(evaluated):
    before = json.loads((evaluated.folder / "leaderboard/metrics.json").read_text())["selector"]
    evaluated.run("git", "add", ".")
    evaluated.run("git", "commit", "--message", "A board")
    assert evaluated.run("git", "ls-files", "leaderboard/README.md").stdout
    withdraw(Workspace(evaluated.folder), "strong", purge=True, run=False)
    rebuild(Workspace(evaluated.folder))
    changes = json.loads(evaluated.run("dvc", "metrics", "diff", "--json").stdout)
    change = changes["leaderboard/metrics.json"]["selector.qwk"]
    assert change["old"] == before["qwk"] and change["diff"] < -0.3


def test_a_failed_submit_restores_the_readme_and_plots_and_verify_checks_them(
    evaluated, monkeypatch
):
    workspace, before = Workspace(evaluated.folder), published_files(evaluated.folder)
    files = [workspace.readme, *workspace.plot_files.values()]

    def fail_after_writing(*arguments, **variables):
        for file in files:
            file.write_text("[]")
        return False

    monkeypatch.setattr(rollback.pipeline, "reproduce", fail_after_writing)
    with pytest.raises(BenchError), rollback.sole_writer(workspace):
        rollback.register_and_run(workspace, Registry.load(workspace), "board")
    assert len(before) == 5 and published_files(evaluated.folder) == before

    evaluated.edit("leaderboard/README.md", "| 0.", "| 1.")
    workspace.plot_files["curves"].unlink()
    [failed] = [check.detail for check in verify(workspace) if check.status == "fail"]
    assert failed == "differs in: leaderboard/plots/curves.json, leaderboard/README.md"


def test_the_board_stage_draws_nothing():
    code = "import sys, bench.workspace.stages.board; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
