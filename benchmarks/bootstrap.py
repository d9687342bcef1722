"""2,000 patient replicates: all 16 metrics here, against five in a scikit-learn loop."""

from collections.abc import Iterator

import numpy as np
from sklearn import metrics

from bench.stats.bootstrap import draw_weights, estimate
from bench.stats.scoring import Predictions, weighted_scores
from benchmarks.cohorts import make_cohort
from benchmarks.timing import Comparison, timed

FIVE = ("qwk", "macro_f1", "balanced_accuracy", "macro_auroc", "macro_auprc")


def bootstrap() -> Iterator[Comparison]:
    _, labels, patients, classes = make_cohort(113, 8, 67, 3)
    truth = np.eye(classes)[labels]
    odds = np.exp(2 * truth + np.random.default_rng(0).normal(size=(3, *truth.shape)))
    chances = odds / odds.sum(-1, keepdims=True)
    predictions = Predictions(labels, patients, chances.argmax(-1), chances)

    def batched() -> np.ndarray:
        scores = weighted_scores(predictions, draw_weights(labels, patients, 2000, 0))
        return np.array([estimate(scores[name], 0.95, "")[1:3] for name in FIVE])

    def five(rows: np.ndarray, repeat: np.ndarray) -> list[float]:
        y, predicted = labels[rows], repeat[rows].argmax(1)
        return [
            metrics.cohen_kappa_score(y, predicted, weights="quadratic"),
            metrics.f1_score(y, predicted, average="macro"),
            metrics.balanced_accuracy_score(y, predicted),
            metrics.roc_auc_score(truth[rows], repeat[rows]),
            metrics.average_precision_score(truth[rows], repeat[rows]),
        ]

    def loop() -> np.ndarray:
        replicates = []
        for counts in draw_weights(labels, patients, 2000, 0)[1:].astype(int):
            rows = np.repeat(np.arange(len(labels)), counts[patients])
            replicates.append(np.mean([five(rows, repeat) for repeat in chances], axis=0))
        return np.quantile(replicates, [0.025, 0.975], axis=0).T

    (ours, bounds), (theirs, plain) = timed(batched, 9), timed(loop)
    np.testing.assert_allclose(bounds, plain, atol=1e-9)
    agreement = f"bounds within {np.abs(bounds - plain).max():.0e}"
    yield Comparison(
        "Bootstrap, 113 samples, 3 repeats", ours, "scikit-learn loop", theirs, agreement
    )
