import csv
import io
import json

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from bench.stats.catalogue import METRICS
from tests.support import feature_workspace


def test_the_board_follows_from_the_stored_predictions(evaluated):
    board = evaluated.board("--metric", "qwk")
    assert [(row["name"], row["kind"], row["rank"]) for row in board.values()] == [
        ("selector", "procedure", None),
        ("ensemble", "procedure", None),
        ("strong", "candidate", 1),
        ("weak", "candidate", 2),
    ]
    rows = evaluated.query("FROM predictions WHERE name = 'weak' ORDER BY repeat, patient, sample")
    pairs = np.array([(row["label"], row["predicted"]) for row in rows]).reshape(3, 36, 2, 2)

    def qwk(patients):
        repeats = pairs[:, patients].reshape(3, -1, 2)
        return np.mean([cohen_kappa_score(*each.T, weights="quadratic") for each in repeats])

    assert board["weak"]["value"] == pytest.approx(qwk(np.arange(36)))
    replicates = [qwk(drawn) for drawn in np.random.default_rng(1).integers(36, size=(500, 36))]
    bounds = np.quantile(replicates, [0.025, 0.975])
    assert [board["weak"]["low"], board["weak"]["high"]] == pytest.approx(bounds, abs=0.04)

    assert not evaluated.query("""
        SELECT repeat, fold, sample, probabilities FROM predictions WHERE name = 'selector' EXCEPT
        SELECT repeat, fold, sample, probabilities FROM predictions
        JOIN selections USING (repeat, fold, name) WHERE procedure = 'selector'
    """)
    assert len(evaluated.query("FROM selections WHERE procedure = 'selector'")) == 15
    assert len(evaluated.query("FROM inner_scores WHERE chosen")) == 30
    assert len(evaluated.query("FROM inner_predictions WHERE name = 'weak'")) == 72 * 4 * 3
    shown = json.loads(evaluated.run("dvc", "metrics", "show", "--json").stdout)
    headline = shown[""]["data"]["leaderboard/metrics.json"]["data"]
    for name in ("selector", "ensemble"):
        assert headline[name]["qwk"] == board[name]["value"]


def test_errors_rank_lowest_first_and_show_has_every_metric(evaluated):
    board = evaluated.board("--metric", "nll")
    assert board["strong"]["value"] < board["weak"]["value"]
    assert board["strong"]["rank"] == 1
    shown = {row["metric"]: row for row in evaluated.rows("show", "weak")}
    assert list(shown) == list(METRICS)
    assert shown["nll"]["high"] == board["weak"]["high"]
    assert (
        sum(row["count"] for row in evaluated.rows("show", "weak", "--section", "confusion")) == 216
    )
    assert (
        'Did you mean "qwk"' in evaluated.bench("leaderboard", "--metric", "qkw", status=2).stderr
    )
    assert 'Did you mean "weak"' in evaluated.bench("show", "waek", status=2).stderr


def test_it_reads_well_at_80_columns_with_its_caveats(evaluated):
    text = evaluated.bench("leaderboard").stdout
    assert "The best fixed qwk" in text
    assert "intervals run narrow" in text
    assert "*" not in text
    assert "out of date" not in text
    for command in (
        ["leaderboard"],
        ["show", "ensemble"],
        ["show", "weak"],
        ["audit"],
        ["candidates"],
        ["encoders"],
    ):
        assert max(map(len, evaluated.bench(*command).stdout.splitlines())) <= 80


def test_unconverged_fits_and_silent_classes_are_flagged(evaluated):
    for file in (evaluated.folder / "weak").iterdir():
        np.save(file, np.ones(6))
    for file in (evaluated.folder / "strong").iterdir():
        np.save(file, np.full(6, int(file.name[2:4]) // 2 % 3))
    evaluated.bench(
        "submit", evaluated.candidate("slow", extra="solver: adamw\ngrid: {C: 1e6, dropout: 0}")
    )
    board = evaluated.board()
    assert any("is never predicted" in flag for flag in board["weak"]["flags"])
    assert board["slow"]["flags"][0] == "60 of 60 fits did not converge"
    copies, overwritten = board["strong"]["flags"]
    assert "repeat another patient's feature file" in copies
    assert "overwritten 1 time" in overwritten
    assert "* slow: 60 of 60" in evaluated.bench("leaderboard").stdout


def test_a_name_stays_text_everywhere(evaluated):
    name = "=[bold]a|b'; $(touch x) ${y} <i>"
    evaluated.bench("submit", evaluated.candidate(name, head="corn"))
    assert name in evaluated.board()
    assert name in evaluated.bench("show", name).stdout
    assert len(evaluated.query("FROM predictions WHERE name LIKE '=%'")) == 216
    as_csv = evaluated.bench("leaderboard", "--format", "csv").stdout
    assert f"'{name}" in [row["name"] for row in csv.DictReader(io.StringIO(as_csv))]
    assert r"=\[bold\]a\|b" in evaluated.bench("leaderboard", "--format", "markdown").stdout
    assert not (evaluated.folder / "x").exists()


@pytest.mark.parametrize(
    "sql",
    [
        "COPY manifest TO 'out.csv'",
        "DROP VIEW manifest",
        "SELECT 1; SELECT 2",
        "FROM 'labels.csv'",
        "SELEC",
    ],
)
def test_a_query_only_reads_the_views(evaluated, sql):
    assert evaluated.bench("query", sql, status=2).stdout == ""
    assert not (evaluated.folder / "out.csv").exists()


def test_a_nominal_cohort_refuses_what_needs_an_order(tmp_path):
    shell = feature_workspace(tmp_path, "--nominal")
    assert "nominal" in shell.bench("submit", shell.candidate("a", head="coral"), status=2).stderr
    assert "balanced_accuracy" in shell.bench("submit", shell.candidate("a")).stdout
    assert "nominal" in shell.bench("leaderboard", "--metric", "qwk", status=2).stderr
    assert {"qwk", "maoe", "severe_error"}.isdisjoint(
        row["metric"] for row in shell.rows("show", "a")
    )
    board = shell.board("--metric", "nll")
    assert board["ensemble"]["value"] == pytest.approx(board["a"]["value"])
    assert (board["a"]["rank_high"], board["a"]["tied_with_best"]) == (1, True)
    assert shell.board()["ensemble"]["value"] > 0.7
