import csv

import numpy as np
import pytest

from bench.board.sweep_effects import Run, Scorer
from bench.board.sweep_reading import read_report
from bench.board.sweep_report import write_report
from bench.evaluation.sweep_runs import Outcome
from bench.spec.params import Statistics
from benchmarks.sweep_error_rates import trial

LABELS = np.arange(90) % 3
SCORER = Scorer(LABELS, (np.arange(90) // 3).astype(str))


def run(rate, replicate, accuracy):
    rows, random = np.arange(30) + 30 * replicate, np.random.default_rng([replicate, len(rate)])
    predicted = np.where(random.random(30) < accuracy, LABELS[rows], random.integers(3, size=30))
    chances = np.eye(3)[predicted] * (np.nan if not accuracy else 1)
    return Run({"rate": rate}, replicate, rows, Outcome(1, predicted, chances))


def test_equally_good_encoders_are_seldom_told_apart_and_unequal_ones_are():
    equal = [trial(seed, 113, 67, 15, lead=0)[0] for seed in range(60)]
    unequal = [trial(seed, 300, 150, 6, lead=2)[0] for seed in range(10)]
    assert np.mean(equal) <= 0.12 and np.mean(unequal) >= 0.8


def report_on(runs, folder, response="qwk", **options):
    told = {"name": "s", "factors": list(runs[0].levels), "response": response, "metric": "qwk"}
    told |= dict.fromkeys(("synthetic", "holdout", "interactions", "logit", "drop_outliers"), False)
    write_report(folder, runs, SCORER, told | options, Statistics(replicates=200))
    return read_report(folder)


@pytest.mark.parametrize("response", ["qwk", "nll"])
def test_a_diverged_run_is_counted_and_does_its_level_no_favour(tmp_path, response):
    levels = (("low", 0.9), ("middle", 0.6), ("high", 0))
    report = report_on([run(r, n, q) for r, q in levels for n in range(3)], tmp_path, response)
    assert report["summary"].endswith("3 runs diverged, 3 of them at rate = high.")
    means = {row["level"]: row["mean"] for row in report["levels"]}
    assert report["effects"][0]["best"] == "low" and means["high"] == pytest.approx(means["middle"])
    failed = list(csv.DictReader((tmp_path / "runs.csv").read_text().splitlines()))[-1]
    assert (failed["status"], failed["qwk"]) == ("failed", "")


def test_a_crossover_is_found_as_an_interaction_and_a_perfect_score_keeps_the_figures(tmp_path):
    runs = [
        run("x" * (1 + a + 2 * b), n, 1 if a == b else 0.3)._replace(
            levels={"a": str(a), "b": str(b)}
        )
        for a, b, n in np.ndindex(2, 2, 3)
    ]
    report = report_on(runs, tmp_path, "macro_auroc", interactions=True, logit=True)
    assert [row["matters"] for row in report["effects"]] == [False, False, True]
    assert "The effect of a depends on b" in report["summary"]
    assert "untransformed" in report["notes"][-1] and (tmp_path / "figures/qq.png").exists()


def test_the_best_level_of_a_loss_is_its_lowest_and_equal_levels_do_not_differ():
    runs = [run(rate, n, q) for rate, q in (("a", 0.1), ("bb", 1), ("ccc", 1)) for n in range(3)]
    [effect], _ = SCORER.effects(runs, "maoe", Statistics(replicates=500))
    assert (effect["best"], effect["tied"], effect["matters"]) == ("bb", ["ccc"], True)
    [same], _ = SCORER.effects(runs[3:], "maoe", Statistics(replicates=500))
    assert (same["p"], same["gap"]) == (1, 0)
