"""Every metric of a set of predictions, under many weightings of its clusters at once."""

from dataclasses import dataclass

import numpy as np

from bench.stats.arrays import Floats, Integers, Weights
from bench.stats.calibration import probability_scores
from bench.stats.confusion import CLASS_METRICS, CONFUSION_METRICS, Confusion, weighted_confusion
from bench.stats.curves import curve_areas


@dataclass(frozen=True)
class Predictions:
    """One prediction for each sample in each repeat. Clusters are numbered from 0."""

    labels: Integers  # [samples]
    clusters: Integers  # [samples]
    predicted: Integers  # [repeats, samples]
    probabilities: Floats  # [repeats, samples, classes]
    calibrated: Floats | None = None  # the same shape


def weighted_scores(
    predictions: Predictions, weights: Weights, shares: Floats | None = None
) -> dict[str, Floats]:
    """Each metric under each row of `weights [weightings, clusters]`, averaged over the repeats.

    `shares` is what each sample counts for, 1 by default. The metrics in CLASS_METRICS have a
    second axis, of classes.
    """
    repeats = [
        repeat_scores(predictions, repeat, weights, shares)
        for repeat in range(len(predictions.predicted))
    ]
    return {name: np.mean([each[name] for each in repeats], axis=0) for name in repeats[0]}


def repeat_scores(
    predictions: Predictions, repeat: int, weights: Weights, shares: Floats | None = None
) -> dict[str, Floats]:
    labels, clusters = predictions.labels, predictions.clusters
    shares = np.ones(len(labels)) if shares is None else shares
    probabilities, counting = predictions.probabilities[repeat], (clusters, shares, weights)

    confusion = _confusion(predictions, repeat, weights, shares)
    scores = {name: metric(confusion) for name, metric in CONFUSION_METRICS.items()}
    scores |= {name: getattr(confusion, name) for name in CLASS_METRICS}

    areas = [
        curve_areas(labels == k, chances, *counting) for k, chances in enumerate(probabilities.T)
    ]
    scores["macro_auroc"], scores["macro_auprc"] = np.mean(areas, axis=0)
    scores |= probability_scores(labels, probabilities, *counting)
    if predictions.calibrated is not None:
        calibrated = probability_scores(labels, predictions.calibrated[repeat], *counting)
        scores |= {f"calibrated_{name}": values for name, values in calibrated.items()}
    return scores


def one_metric(name: str, predictions: Predictions, weights: Weights) -> Floats:
    """One entry of `weighted_scores`, without the cost of the curves where it needs none."""
    if name not in CONFUSION_METRICS:
        return weighted_scores(predictions, weights)[name]
    repeats = range(len(predictions.predicted))
    return np.mean(
        [CONFUSION_METRICS[name](_confusion(predictions, r, weights)) for r in repeats], 0
    )


def _confusion(
    predictions: Predictions, repeat: int, weights: Weights, shares: Floats | None = None
) -> Confusion:
    labels, classes = predictions.labels, predictions.probabilities.shape[-1]
    return weighted_confusion(
        labels, predictions.predicted[repeat], classes, predictions.clusters, weights, shares
    )
