import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from bench.board.table_scores import score_table
from bench.cohort.prediction_table import read_predictions
from bench.spec.errors import BenchError
from bench.spec.params import Statistics
from bench.stats.bootstrap import draw_weights
from bench.stats.curves import curve_areas
from tests.support import Shell

CLASSES = ["low", "mid", "high"]
HEADER = "patient,label,predicted,p_low,p_mid,p_high\n"


def predictions(rows, seed=0):
    random = np.random.default_rng(seed)
    labels = np.arange(rows) % 3
    odds = np.exp(np.eye(3)[labels] + random.normal(size=(rows, 3)))
    chances, names = (odds / odds.sum(1, keepdims=True)).round(3), np.array(CLASSES)
    patients = [f"p{at // 4:02}" for at in range(rows)]
    return pl.DataFrame(
        {"patient": patients, "label": names[labels], "predicted": names[chances.argmax(1)]}
        | {f"p_{name}": column for name, column in zip(CLASSES, chances.T, strict=True)}
    )


def plain_scores(table):
    y, predicted = ([CLASSES.index(x) for x in table[c]] for c in ("label", "predicted"))
    chances, truth = table.select(f"p_{c}" for c in CLASSES).to_numpy(), np.eye(3)[y]
    return {
        "qwk": metrics.cohen_kappa_score(y, predicted, weights="quadratic"),
        "macro_auroc": metrics.roc_auc_score(truth, chances),
        "brier": ((chances - truth) ** 2).sum(1).mean(),
    }


def read(tmp_path, text, classes=CLASSES):
    (tmp_path / "t.csv").write_text(text)
    return read_predictions(tmp_path / "t.csv", classes, {})


def test_scores_and_intervals_equal_a_loop_over_patients_in_unequal_repeats(tmp_path):
    repeats = [predictions(120), predictions(90, seed=1)]
    both = pl.concat(each.with_columns(repeat=at + 1) for at, each in enumerate(repeats))
    both.rename({"predicted": "pred"}).write_csv(tmp_path / "t.csv")
    options = "--classes", "low,mid,high", "--column", "predicted=pred", "--replicates", 20
    rows = {row["metric"]: row for row in Shell(tmp_path).rows("score", "t.csv", *options)}
    assert len(rows) == 16
    scores = []
    for counts in draw_weights(np.arange(120) % 3, np.arange(120) // 4, 20, 0).astype(int):
        drawn = [t[np.repeat(np.arange(len(t)), counts[np.arange(len(t)) // 4])] for t in repeats]
        scores.append(pl.DataFrame(map(plain_scores, drawn)).mean())
    for name, values in pl.concat(scores).to_dict().items():
        expected = [values[0], *np.quantile(values[1:], [0.025, 0.975])]
        assert [rows[name][key] for key in ("value", "low", "high")] == pytest.approx(expected)


def test_curves_keep_the_order_of_many_weightings():
    random, size = np.random.default_rng(0), 8000
    positive, clusters = random.random(size) < 0.5, random.integers(50, size=size)
    scores, weights = (positive + random.normal(size=size)).round(3), random.random((70, 50))
    areas = curve_areas(positive, scores, clusters, np.ones(size), weights)
    plain = metrics.roc_auc_score, metrics.average_precision_score
    for ours, area in zip(areas, plain, strict=True):
        for at in (0, 69):
            expected = area(positive, scores, sample_weight=weights[at, clusters])
            assert ours[at] == pytest.approx(expected)


def test_a_metric_that_needs_more_is_left_out_or_null(tmp_path):
    table = read(tmp_path, "patient,label,predicted\na,low,low\nb,mid,high\n")
    rows = {r["metric"]: r for r in score_table(table, CLASSES, True, Statistics(), "sample")}
    assert not {"qwk", "maoe", "macro_auroc", "nll"} & set(rows)
    assert (rows["accuracy"]["value"], rows["accuracy"]["low"]) == (0.5, None)
    assert (rows["macro_f1"]["value"], rows["macro_f1"]["reason"]) == (
        None,
        "the table has no high",
    )


def test_indices_rounding_and_spellings_are_read(tmp_path):
    table = read(tmp_path, HEADER + '07,0,Mid,0.333,0.333,0.333\n7,2.0,high,"0,1",20%,7e-1\n')
    assert [each.tolist() for each in table[:4]] == [[0, 0], [0, 0], [0, 2], [1, 2]]
    assert table.probabilities[1] == pytest.approx([0.1, 0.2, 0.7])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b,low,low,0.5,0.3,0.1", "row 3: the probabilities do not sum to 1"),
        ("b,low,low,0.501,0.3,0.19", "row 3: the probabilities do not sum to 1"),
        ("b,low,low,1.2,-0.2,0", 'row 3: p_mid "-0.2" is not a number from 0 to 1'),
        ("b,low,low,nan,,1", 'row 3: p_low "nan"'),
        ("b,hihg,low,1,0,0", 'row 3: label "hihg" is not one of .* Did you mean "high"'),
        ("b,low,0,1,0,0", 'row 3: predicted "0" is not one of'),
        (",low,low,1,0,0", "row 3: the patient is missing"),
    ],
)
def test_a_bad_row_is_refused_by_number(tmp_path, row, message):
    with pytest.raises(BenchError, match=message):
        read(tmp_path, f"{HEADER}a,low,low,1,0,0\n{row}\n")


@pytest.mark.parametrize(("cells", "classes"), [("1,2", CLASSES), ("0,1", ["1", "2", "3"])])
def test_numbers_that_could_be_read_two_ways_are_refused(tmp_path, cells, classes):
    with pytest.raises(BenchError, match="row 2: label"):
        read(tmp_path, f"patient,label,predicted\na,{cells}\n", classes)


def test_the_table_commands_load_no_torch():
    modules = "bench.cli.main, bench.board.table_scores, bench.splits.table_audit"
    code = f"import sys, {modules}, bench.splits.image_copies; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
