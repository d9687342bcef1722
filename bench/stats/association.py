"""How far a grouping, such as the site, predicts the label. Each is numbered from 0."""

import numpy as np

from bench.stats.arrays import Floats, Integers, ratio, tally

PERMUTATIONS = 1999
REPEATS, FOLDS = 10, 5


def association(
    groups: Integers, labels: Integers, clusters: Integers, seed: int
) -> tuple[float, float]:
    """Cramér's V with a weight of one for each cluster, and its p-value.

    Whole clusters swap their labels, since their samples are not independent.
    """
    from scipy.sparse import csr_array  # a cohort without sites is spared the import

    sizes = np.bincount(clusters)
    shares = 1 / sizes[clusters]
    in_group = csr_array((shares, (groups, clusters)))
    has_label = tally(clusters, labels, (len(sizes), int(labels.max()) + 1), shares)
    expected = np.outer(in_group.sum(1), has_label.sum(0)) / len(sizes)

    def chi_squared(held: Floats) -> float:
        return float(ratio((in_group @ held - expected) ** 2, expected, 0.0).sum())

    random, observed = np.random.default_rng(seed), chi_squared(has_label)
    swapped = (has_label[random.permutation(len(sizes))] for _ in range(PERMUTATIONS))
    as_large = sum(chi_squared(each) >= observed * (1 - 1e-9) for each in swapped)
    levels = min(len(np.unique(groups)), len(np.unique(labels)))
    return (observed / len(sizes) / (levels - 1)) ** 0.5, (as_large + 1) / (PERMUTATIONS + 1)


def baseline_predictions(
    groups: Integers, labels: Integers, clusters: Integers, seed: int
) -> Integers:
    """`[repeats, samples]`: the class most over-represented in the group, in other clusters.

    That rule has the best balanced accuracy. Ties, as in an unseen group, fall at random.
    """
    random = np.random.default_rng(seed)
    shape = int(groups.max()) + 1, int(labels.max()) + 1
    predicted = np.empty((REPEATS, len(labels)), np.int64)
    for repeat in predicted:
        folds = random.permutation(int(clusters.max()) + 1)[clusters] % FOLDS
        for fold in range(FOLDS):
            held = folds == fold
            counts = tally(groups[~held], labels[~held], shape)
            lift = ratio(counts, counts.sum(0), 0.0) + 1e-12 * random.random(shape)
            repeat[held] = lift.argmax(1)[groups[held]]
    return predicted
