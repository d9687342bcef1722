"""How well a linear probe reads a category from features, on patients that it has not seen."""

import numpy as np

from bench.stats.arrays import Floats, Integers

FOLDS = 5


def probe_accuracy(features: Floats, targets: Integers, clusters: Integers) -> float:
    """Ridge regression on one-hot targets, under folds of whole clusters."""
    folds = np.random.default_rng(0).permutation(clusters.max() + 1)[clusters] % FOLDS
    one_hot, right = np.eye(targets.max() + 1)[targets], 0
    for fold in np.unique(folds):
        train, test = folds != fold, folds == fold
        mean, spread = features[train].mean(0), features[train].std(0)
        scaled = (features - mean) / np.where(spread > 0, spread, np.inf)
        gram, prior = scaled @ scaled[train].T, one_hot[train].mean(0)
        penalty = 0.1 * features.shape[1] * np.eye(train.sum())
        weights = np.linalg.solve(gram[train] + penalty, one_hot[train] - prior)
        right += int(((gram[test] @ weights + prior).argmax(1) == targets[test]).sum())
    return right / len(targets)
