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


def test_a_diverged_run_is_counted_and_does_its_level_no_favour(tmp_path):
    runs = [run("low", n, 0.8) for n in range(3)] + [run("high", n, float(n > 0)) for n in range(3)]
    told = {
        "name": "s",
        "factors": ["rate"],
        "response": "qwk",
        "metric": "qwk",
        "synthetic": False,
    }
    told |= dict.fromkeys(("interactions", "logit", "drop_outliers"), False)
    write_report(tmp_path, runs, SCORER, told, Statistics(replicates=200))
    report = read_report(tmp_path)
    assert report["failed"] == 1 and "1 failed" in report["notes"][0]
    assert report["levels"][1]["mean"] == pytest.approx(2 / 3)
    failed = list(csv.DictReader((tmp_path / "runs.csv").read_text().splitlines()))[3]
    assert (failed["status"], failed["qwk"]) == ("failed", "")


def test_the_best_level_of_a_loss_is_its_lowest_and_equal_levels_do_not_differ():
    runs = [run(rate, n, q) for rate, q in (("a", 0.1), ("bb", 1), ("ccc", 1)) for n in range(3)]
    [effect], _ = SCORER.effects(runs, "maoe", Statistics(replicates=500))
    assert (effect["best"], effect["tied"], effect["matters"]) == ("bb", ["ccc"], True)
    [same], _ = SCORER.effects(runs[3:], "maoe", Statistics(replicates=500))
    assert (same["p"], same["gap"]) == (1, 0)
