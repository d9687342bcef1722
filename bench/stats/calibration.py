"""Scores of probabilities: calibration error, Brier and log-likelihood."""

import numpy as np

from bench.stats.arrays import Floats, Integers, Weights, ratio, tally, weighted_sums

ECE_BINS = 10
SIMULATIONS = 200


def probability_scores(
    labels: Integers, probabilities: Floats, clusters: Integers, shares: Floats, weights: Weights
) -> dict[str, Floats]:
    """A sample counts for its `shares` times its cluster's entry in a row of `weights`."""
    count = weights.shape[1]
    truth = labels[:, None] == np.arange(probabilities.shape[1])
    squares = ((probabilities - truth) ** 2).sum(1)
    losses = -np.log(np.maximum(probabilities[truth], np.finfo(np.float64).eps))
    confidence = probabilities.max(1)
    surprise = (probabilities.argmax(1) == labels) - confidence
    columns = [np.bincount(clusters, shares * each, count) for each in (1, squares, losses)]
    by_bin = tally(clusters, confidence_bins(confidence), (count, ECE_BINS), shares * surprise)
    total, brier, nll, *gaps = weighted_sums(weights, np.column_stack([*columns, by_bin])).T
    return {
        "ece": ratio(np.abs(gaps).sum(0), total),
        "brier": ratio(brier, total),
        "nll": ratio(nll, total),
    }


def perfect_ece(probabilities: Floats, seed: int) -> float:
    """The mean ECE if labels were drawn from `probabilities [repeats, samples, classes]`."""
    random, gaps = np.random.default_rng(seed), []
    for confidence in probabilities.max(-1):
        in_bin = (confidence_bins(confidence)[:, None] == np.arange(ECE_BINS)).astype(np.float64)
        for _ in range(SIMULATIONS // 20):
            right = random.random((20, len(confidence))) < confidence
            gaps.append(np.abs((right - confidence) @ in_bin).sum(1) / len(confidence))
    return float(np.mean(gaps))


def confidence_bins(confidence: Floats) -> Integers:
    return np.searchsorted(np.arange(1, ECE_BINS) / ECE_BINS, confidence)
