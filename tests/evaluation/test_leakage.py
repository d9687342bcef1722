import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import cohen_kappa_score

from bench.evaluation.nested import evaluate_nested
from bench.spec.grid import Setting
from benchmarks.cohorts import ArrayCohort, make_cohort

GRIDS = {
    "exact": [Setting(C=c) for c in (0.01, 1)],
    "adamw": [Setting(C=c, dropout=dropout) for c in (0.01, 0.1) for dropout in (0.2, 0)],
}
METHODS = [("softmax", "exact"), ("corn", "exact"), ("coral", "adamw"), ("softmax", "adamw")]


def evaluate(cohort, splits, head="softmax", solver="exact"):
    train = cohort.trainer(head, solver)
    return evaluate_nested(train, cohort.labels, splits, GRIDS[solver], "qwk")


def assert_same_in_fold(before, after, but_for_row=-1):
    for name in ("predictions", "inner_predictions", "inner_scores"):
        first, second = (
            getattr(result, name).filter(fold=2).drop("label", strict=False)
            for result in (before, after)
        )
        if name == "predictions":
            first, second = (part.filter(pl.col("row") != but_for_row) for part in (first, second))
        assert_frame_equal(first, second, check_exact=True)
    assert not before.inner_scores.equals(after.inner_scores)  # other folds train on the change


@pytest.mark.parametrize(("head", "solver"), METHODS)
def test_a_folds_test_labels_change_none_of_its_predictions_or_choices(head, solver):
    cohort = make_cohort(75, 90, 40, 3)
    splits = cohort.splits(repeats=1)
    test, labels = splits.outer()[2].held_out, cohort.labels.copy()
    labels[test] = np.random.default_rng(1).integers(3, size=len(test))
    scrambled = cohort._replace(labels=labels)
    assert_same_in_fold(*(evaluate(each, splits, head, solver) for each in (cohort, scrambled)))


@pytest.mark.parametrize(("head", "solver"), METHODS)
def test_one_huge_test_sample_changes_no_other_prediction_in_its_fold(head, solver):
    cohort = make_cohort(75, 90, 40, 3)
    splits = cohort.splits(repeats=1)
    row, features = splits.outer()[2].held_out[0], cohort.features.copy()
    features[row] *= 1e30
    huge = cohort._replace(features=features)
    before, after = (evaluate(each, splits, head, solver) for each in (cohort, huge))
    assert_same_in_fold(before, after, but_for_row=row)
    assert after.predictions["score"].is_finite().all()


def test_features_that_only_identify_the_patient_score_only_under_a_row_split():
    random = np.random.default_rng(0)
    patients = np.repeat(np.arange(150), 4)
    features = random.normal(size=(150, 200))[patients] + 0.05 * random.normal(size=(600, 200))
    cohort = ArrayCohort(features, random.integers(3, size=150)[patients], patients, 3)

    def qwk(splits):
        table = evaluate(cohort, splits).predictions
        return cohen_kappa_score(table["label"], table["predicted"], weights="quadratic")

    assert abs(qwk(cohort.splits(repeats=2))) < 0.15
    assert qwk(cohort._replace(patients=np.arange(600)).splits(repeats=2)) > 0.95
