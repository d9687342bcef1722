import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from bench.stats.catalogue import METRICS
from bench.stats.scoring import Predictions, weighted_scores


def reference(y, predicted, p, weight):
    """scikit-learn where it has the metric, and the definition written out where it has not."""
    classes, by = list(range(p.shape[1])), {"sample_weight": weight}
    listed = {"labels": classes, "zero_division": 0, **by}
    truth = np.eye(len(classes))[y]
    confidence, right = p.max(1), p.argmax(1) == y
    bins = [(confidence > b / 10) & (confidence <= (b + 1) / 10) for b in range(10)]
    return {
        "qwk": metrics.cohen_kappa_score(y, predicted, labels=classes, weights="quadratic", **by),
        "kappa": metrics.cohen_kappa_score(y, predicted, labels=classes, **by),
        "macro_f1": metrics.f1_score(y, predicted, average="macro", **listed),
        "weighted_f1": metrics.f1_score(y, predicted, average="weighted", **listed),
        "macro_precision": metrics.precision_score(y, predicted, average="macro", **listed),
        "weighted_precision": metrics.precision_score(y, predicted, average="weighted", **listed),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted, **by),
        "accuracy": metrics.accuracy_score(y, predicted, **by),
        "macro_specificity": np.mean(
            [metrics.recall_score(y != k, predicted != k, **by) for k in classes]
        ),
        "macro_auroc": metrics.roc_auc_score(truth, p, **by),
        "macro_auprc": metrics.average_precision_score(truth, p, **by),
        "maoe": metrics.mean_absolute_error(y, predicted, **by),
        "severe_error": np.average(abs(y - predicted) >= 2, weights=weight),
        "brier": metrics.brier_score_loss(y, p, scale_by_half=False, **by),
        "nll": metrics.log_loss(y, p, **by),
        "ece": sum(abs(weight[b] @ (right[b] - confidence[b])) for b in bins) / weight.sum(),
    }


@given(st.integers(0, 10**6), st.integers(2, 5), st.booleans())
def test_every_metric_equals_scikit_learn_under_weights_and_ties(seed, classes, tied):
    random = np.random.default_rng(seed)
    labels = np.append(np.arange(classes), random.integers(classes, size=40))
    clusters = np.append(np.zeros(classes, int), np.arange(40) % 15)
    shape = (2, len(labels), classes)
    odds = random.integers(0, 3, shape) + np.eye(classes)[0] if tied else random.random(shape) ** 3
    chances = odds / odds.sum(-1, keepdims=True)
    predicted = random.integers(classes - seed % 2, size=shape[:2])  # half never predict a class
    weights = np.stack([np.ones(15), np.append(1, random.integers(0, 4, 14))])
    shares = random.uniform(0.1, 1, len(labels))

    ours = weighted_scores(
        Predictions(labels, clusters, predicted, chances, chances), weights, shares
    )

    for row, weight in enumerate(weights[:, clusters] * shares):
        repeats = [reference(labels, predicted[r], chances[r], weight) for r in range(2)]
        for name in repeats[0]:
            expected = np.mean([repeat[name] for repeat in repeats])
            assert ours[name][row] == pytest.approx(expected, abs=1e-10), name
    for name in METRICS:
        assert np.array_equal(ours[name], ours[name.removeprefix("calibrated_")])


def test_kappa_keeps_its_scale_when_a_class_is_absent():
    labels, predicted = np.array([0, 0, 1, 3, 3, 1]), np.array([0, 1, 1, 1, 3, 3])
    given = Predictions(labels, np.arange(6), predicted[None], np.eye(4)[predicted][None])
    scores = weighted_scores(given, np.ones((1, 6)))
    fixed = metrics.cohen_kappa_score(labels, predicted, labels=range(4), weights="quadratic")
    assert fixed != pytest.approx(metrics.cohen_kappa_score(labels, predicted, weights="quadratic"))
    assert scores["qwk"][0] == pytest.approx(fixed)
    assert np.isnan(scores["macro_auroc"][0])
    assert np.isnan(scores["balanced_accuracy"][0])
