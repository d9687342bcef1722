import csv
import json
import os
import shutil
import signal
import time

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score, f1_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.spec.errors import SettingsError
from bench.spec.sweep import Sweep
from bench.workspace.layout import Workspace
from bench.workspace.sweep_admission import read_design
from tests.support import CHECKOUT, Shell, stages_run

SWEEP = """\
base: {head: softmax}
factors:
  encoder: [{features: ../strong}, {features: ../weak}]
  C: [0.1, 1]
"""


def write(shell, text, name="designs/first.yaml"):
    (shell.folder / name).parent.mkdir(exist_ok=True)
    (shell.folder / name).write_text(text)
    return name


def runs_of(shell, slug="first"):
    text = (shell.folder / f"leaderboard/sweeps/{slug}/runs.csv").read_text()
    return list(csv.DictReader(text.splitlines()))


def test_a_sweep_scores_inner_folds_finds_the_factor_and_writes_a_candidate(evaluated):
    result = evaluated.bench("sweep", write(evaluated, SWEEP))
    assert result.stderr.startswith("first: 2 encoder × 2 C = 4 cells, 15 replicates, 60 runs.")
    opening = (
        "For qwk (higher is better), encoder (best: strong) matters. No effect was shown for C"
    )
    assert " ".join(result.stdout.split()).startswith(opening)
    folder, runs = evaluated.folder / "leaderboard/sweeps/first", runs_of(evaluated)
    assert {each.stem for each in folder.glob("figures/*")} == {"means", "boxes", "residuals", "qq"}

    rows = evaluated.query(
        "FROM splits JOIN manifest USING (sample) WHERE role = 'train' AND repeat = 0"
    )
    for run in runs[::7]:
        fold, inner = divmod(int(run["replicate"]), 3)
        own = [row for row in rows if row["fold"] == fold]
        x = np.array(
            [np.load(evaluated.folder / run["encoder"] / f"{r['sample']}.npy") for r in own]
        )
        y, held = (np.array([row[key] for row in own]) for key in ("label", "inner_fold"))
        model = make_pipeline(StandardScaler(), LogisticRegression(C=float(run["C"]), tol=1e-9))
        chances = model.fit(x[held != inner], y[held != inner]).predict_proba(x[held == inner])
        truth, called = y[held == inner], chances.argmax(1)
        assert [float(run[name]) for name in ("qwk", "macro_f1", "macro_auroc")] == pytest.approx(
            [
                cohen_kappa_score(truth, called, weights="quadratic"),
                f1_score(truth, called, average="macro"),
                roc_auc_score(truth, chances, multi_class="ovr"),
            ]
        )
    report = json.loads((folder / "report.json").read_text())
    strong = np.mean([float(run["qwk"]) for run in runs if run["encoder"] == "strong"])
    assert report["levels"][0]["low"] < report["levels"][0]["mean"] == pytest.approx(strong)

    factors = "--factor", "encoder", "--factor", "C", "--block", "replicate"
    classic = evaluated.rows("anova", folder / "runs.csv", "--response", "qwk", *factors)
    assert evaluated.rows("sweep", "designs/first.yaml", "--section", "anova") == classic
    assert (
        "out of date" not in (board := evaluated.bench("leaderboard").stdout) and "1 sweep" in board
    )
    evaluated.bench("submit", folder / "candidate.yaml")
    tried = evaluated.query(
        "SELECT DISTINCT settings FROM inner_scores WHERE name LIKE 'first-nested-weak'"
    )
    assert sorted(json.loads(row["settings"])["C"] for row in tried) == [0.1, 1]

    np.save(evaluated.folder / "weak/s.00.npy", np.zeros(6))
    again = evaluated.run("dvc", "repro", "sweep")
    assert "30 runs to train, 30 done before" in again.stderr
    evaluated.bench("withdraw", "first")
    assert stages_run(evaluated.run("dvc", "repro").stdout) == ["inventory"]
    assert "1 sweep saw" in evaluated.bench("leaderboard").stdout


def test_a_killed_sweep_resumes_with_the_same_results(evaluated, tmp_path):
    text = "base: {encoder: {features: ../strong}, head: coral, solver: {bag_size: 1, epochs: 4}}\n"
    file = write(
        evaluated, text + "factors: {dropout: [0, 0.1, 0.2], rate: [0.01, 0.02, 0.03, 0.04]}"
    )
    whole = Shell(shutil.copytree(evaluated.folder, tmp_path / "whole"))
    process = evaluated.start("bench", "sweep", file, start_new_session=True)
    while not list(evaluated.folder.glob("leaderboard/sweeps/first/predictions-*.parquet")):
        assert process.poll() is None
        time.sleep(0.02)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    said = evaluated.bench("sweep", file).stderr
    assert "done before" in said and ", 0 done before" not in said and " 0 runs to" not in said
    whole.bench("sweep", file)
    first, second = ([run | {"seconds": 0} for run in runs_of(s)] for s in (evaluated, whole))
    assert first == second and len(first) == 180


def test_training_time_is_the_response_of_runs_timed_singly(evaluated):
    text = "base: {encoder: {features: ../strong}, head: softmax, solver: {patience: 0}}\n"
    file = write(evaluated, text + "factors: {epochs: [5, 400]}\nreplicates: 4\nresponse: seconds")
    result = evaluated.bench("sweep", file)
    assert "held at the middle of its grid: C = 1.0, dropout = 0" in result.stderr
    assert result.stdout.startswith("For seconds (lower is better)")
    assert len({run["seconds"] for run in runs_of(evaluated)}) > 6  # a batch would share one time


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("factors: {C: [1]}", 'the factor "C" needs from 2'),
        ("factors: {C: [1, 1.0]}", 'the factor "C" has a level twice'),
        ("factors: {pooling: [mean, Mean]}", 'the factor "pooling" has a level twice'),
        ("factors: {droput: [0, 0.1]}", 'Did you mean "dropout"'),
        ("factors: {top: [1, 2]}", '"top" is not one of'),
        ("factors: {dropout: [0, 1.5]}", "dropout: 1.5"),
        ("factors: {C: [1, 2]}\nresponse: f2", "the response"),
        (
            "factors: {" + ", ".join(f"{k}: {[*range(1, 30)]}" for k in ("C", "k", "top")) + "}",
            "24,389 cells",
        ),
    ],
)
def test_a_wrong_design_is_refused(evaluated, text, message):
    file = write(evaluated, "base: {encoder: {features: ../strong}, head: softmax}\n" + text)
    workspace = Workspace(evaluated.folder)
    with pytest.raises(SettingsError, match=message):
        read_design(evaluated.folder / file, workspace.params().cohort, workspace, {})


@pytest.mark.parametrize(("name", "cells"), [("sweep", 12), ("chowder-sweep", 288)])
def test_the_examples_are_sound(evaluated, name, cells):
    (evaluated.folder / "bags").mkdir()
    file = shutil.copy(CHECKOUT / f"examples/{name}.yaml", evaluated.folder / "example.yaml")
    workspace = Workspace(evaluated.folder)
    design = read_design(file, workspace.params().cohort, workspace, {})
    assert sum(len(candidate.settings) for _, candidate in design.variants) == design.cells == cells


def test_levels_keep_the_options_of_the_base_that_they_have():
    base = {"pooling": {"name": "chowder", "top": 2}, "solver": {"epochs": 3, "batch": 4}}
    factors = {
        "pooling": ["chowder", "max"],
        "solver": ["adamw", {"name": "minibatch", "batch": 8}],
    }
    assert Sweep(base=base, factors=factors).as_candidates(base, "n")["matrix"] == {
        "pooling": [{"name": "chowder", "top": 2}, "max"],
        "solver": [{"name": "adamw", "epochs": 3}, {"name": "minibatch", "batch": 8, "epochs": 3}],
    }
