import json

import pytest
from sklearn.metrics import cohen_kappa_score

from tests.support import feature_workspace

SWEEP = "base: {head: softmax, encoder: {features: strong}}\nfactors: {C: [0.01, 1]}\n"


def write_split(shell, moved):
    roles = {n: "train" if n < 36 else "val" if n < 54 else "test" for n in range(2, 72)} | moved
    lines = [f"s.{number:02},{role}" for number, role in roles.items()]
    (shell.folder / "split.csv").write_text("\n".join(["slide,split", *lines]))


def test_a_single_published_split_goes_through_the_pipeline(tmp_path):
    shell = feature_workspace(tmp_path)
    write_split(shell, {2: "test"})
    shell.edit("params.yaml", "  splits:", "  splits: split.csv")
    assert "repair: true" in shell.failed_repro()
    assert '1 in train and test: \\"p1\\"' in shell.bench("audit", "--format=json", status=1).stdout

    shell.edit("params.yaml", "splits: split.csv", "splits: {files: split.csv, repair: true}")
    board = shell.bench("submit", shell.candidate("strong")).stdout
    said = " ".join(board.split())
    assert "20 test samples, 10 patients, 1 published split (repaired), published valid" in said
    assert "never tests 52 of 72 samples, and leaves 2 out" in said
    assert "1 sample of 1 patient (p1) moved" in said
    audit = {row["check"]: row for row in shell.rows("audit")}
    assert audit["repair"]["detail"] == 'moved: s.03 of "p1" (train to test)'

    rows = shell.query("FROM predictions WHERE name = 'strong' ORDER BY sample")
    assert [row["sample"] for row in rows] == [f"s.{n:02}" for n in (2, 3, *range(54, 72))]
    labels, predicted = ([row[key] for row in rows] for key in ("label", "predicted"))
    expected = cohen_kappa_score(labels, predicted, weights="quadratic")
    assert shell.board()["selector"]["value"] == pytest.approx(expected)
    inner = shell.query("SELECT sample FROM inner_predictions ORDER BY sample")
    assert [row["sample"] for row in inner] == [f"s.{n}" for n in range(36, 54)]
    [fold] = shell.rows("show", "strong", "--section", "folds")
    assert (fold["samples"], fold["test_score"]) == (20, pytest.approx(expected))
    assert shell.rows("compare", "strong", "selector")[0]["difference"] == 0
    shell.bench("verify")
    (tmp_path / "sweep.yaml").write_text(SWEEP)
    assert "2 runs to train" in shell.bench("sweep", "sweep.yaml").stderr

    write_split(shell, {})
    assert "Changed since: split.csv" in shell.bench("leaderboard").stdout
    assert {"splits", "evaluate@strong", "board"} <= set(shell.repro("board"))
    assert json.loads((tmp_path / "leaderboard/metrics.json").read_text())["cohort"] == {
        "patients": 9
    }
    (tmp_path / "split.csv").unlink()
    assert shell.repro("board") == ["inventory"]
    shell.edit("params.yaml", "split.csv", "splat.csv")
    assert "no such table" in shell.bench("stage", "inventory", status=2).stderr
