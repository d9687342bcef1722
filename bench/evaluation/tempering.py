"""Temperature scaling of probabilities that have no link, without torch: p^(1/T), normalised."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from bench.stats.arrays import Floats, Integers

COLDEST, HOTTEST = 0.05, 1000.0


def tempered(probabilities: Floats, temperature: float) -> Floats:
    return softmax(_logs(probabilities) / temperature, axis=-1)


def best_temperature(probabilities: Floats, labels: Integers) -> float:
    """Minimises the negative log-likelihood, which is convex in 1/T."""
    logs = _logs(probabilities)
    behind = logs - logs[np.arange(len(labels)), labels, None]

    def slope(coldness: float) -> float:
        return float((softmax(coldness * behind, axis=-1) * behind).sum())

    # Predictions with no errors ask for 0, which would make a first error infinitely wrong.
    if slope(1 / COLDEST) <= 0:
        return 1.0
    if slope(1 / HOTTEST) >= 0:
        return HOTTEST
    return 1 / float(brentq(slope, 1 / HOTTEST, 1 / COLDEST))


def _logs(probabilities: Floats) -> Floats:
    return np.log(np.maximum(probabilities, np.finfo(np.float64).eps))
