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
        prior = one_hot[train].mean(0)
        weights = _ridge(scaled[train], one_hot[train] - prior, 0.1 * features.shape[1])
        right += int(((scaled[test] @ weights + prior).argmax(1) == targets[test]).sum())
    return right / len(targets)


def _ridge(x: Floats, y: Floats, penalty: float) -> Floats:
    """Solved among the rows or the columns, whichever are fewer."""
    ridge = penalty * np.eye(min(x.shape))
    if len(x) < x.shape[1]:
        return x.T @ np.linalg.solve(x @ x.T + ridge, y)
    return np.linalg.solve(x.T @ x + ridge, x.T @ y)
