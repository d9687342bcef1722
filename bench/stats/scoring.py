"""Every metric of a set of predictions, under many weightings of its clusters at once."""

from dataclasses import dataclass

import numpy as np

from bench.stats.arrays import Floats, Integers, ratio, tally
from bench.stats.confusion import CLASS_METRICS, CONFUSION_METRICS, Confusion
from bench.stats.curves import curve_areas

ECE_BINS = 10


@dataclass(frozen=True)
class Predictions:
    """One prediction for each sample in each repeat. Clusters are numbered from 0."""

    labels: Integers  # [samples]
    clusters: Integers  # [samples]
    predicted: Integers  # [repeats, samples]
    probabilities: Floats  # [repeats, samples, classes]


def weighted_scores(predictions: Predictions, weights: Floats) -> dict[str, Floats]:
    """Each metric under each row of `weights [weightings, clusters]`, averaged over the repeats.

    The metrics in CLASS_METRICS have a second axis, of classes.
    """
    labels, clusters = predictions.labels, predictions.clusters
    classes = predictions.probabilities.shape[-1]
    repeats = [
        _of_classes(labels, predicted, classes, clusters, weights)
        | _of_curves(labels, probabilities, clusters, weights)
        | _of_probabilities(labels, probabilities, clusters, weights)
        for predicted, probabilities in zip(
            predictions.predicted, predictions.probabilities, strict=True
        )
    ]
    return {name: np.mean([each[name] for each in repeats], axis=0) for name in repeats[0]}


def _of_classes(
    labels: Integers, predicted: Integers, classes: int, clusters: Integers, weights: Floats
) -> dict[str, Floats]:
    cells = tally(clusters, labels * classes + predicted, (weights.shape[1], classes**2))
    confusion = Confusion((weights @ cells).reshape(-1, classes, classes))
    overall = {name: metric(confusion) for name, metric in CONFUSION_METRICS.items()}
    return overall | {name: getattr(confusion, name) for name in CLASS_METRICS}


def _of_curves(
    labels: Integers, probabilities: Floats, clusters: Integers, weights: Floats
) -> dict[str, Floats]:
    areas = [
        curve_areas(labels == k, scores, clusters, weights)
        for k, scores in enumerate(probabilities.T)
    ]
    auroc, auprc = np.mean(areas, axis=0)
    return {"macro_auroc": auroc, "macro_auprc": auprc}


def _of_probabilities(
    labels: Integers, probabilities: Floats, clusters: Integers, weights: Floats
) -> dict[str, Floats]:
    count = weights.shape[1]
    total = weights @ np.bincount(clusters, minlength=count)

    def mean(values: Floats) -> Floats:
        return ratio(weights @ np.bincount(clusters, values, minlength=count), total)

    truth = labels[:, None] == np.arange(probabilities.shape[1])
    confidence = probabilities.max(1)
    bins = np.searchsorted(np.arange(1, ECE_BINS) / ECE_BINS, confidence)
    surprise = (probabilities.argmax(1) == labels) - confidence
    gaps = weights @ tally(clusters, bins, (count, ECE_BINS), surprise)
    return {
        "ece": ratio(np.abs(gaps).sum(1), total),
        "brier": mean(((probabilities - truth) ** 2).sum(1)),
        "nll": mean(-np.log(np.maximum(probabilities[truth], np.finfo(np.float64).eps))),
    }
