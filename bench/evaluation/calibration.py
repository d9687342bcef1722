"""Temperature scaling: one positive number divides every logit of a fold's model.

That keeps an ordinal link's thresholds in order, and the predicted class is never changed.
"""

import math

import torch

from bench.evaluation.tempering import COLDEST, HOTTEST
from bench.heads.links.base import Link
from bench.stats.arrays import Floats, Integers


def fit_temperature(link: Link, logits: Floats, labels: Integers) -> float:
    """Minimises the negative log-likelihood, on a grid that closes in."""
    columns, truth = torch.tensor(logits).T, (torch.tensor(labels), torch.arange(len(labels)))
    low, high = math.log(COLDEST), math.log(HOTTEST)
    for _ in range(6):
        logs = torch.linspace(low, high, 17, dtype=torch.float64)
        tried = link.log_probabilities(columns / logs.exp()[:, None, None])
        best = int(tried[:, truth[0], truth[1]].sum(1).argmax())
        low, high = float(logs[max(best - 1, 0)]), float(logs[min(best + 1, 16)])
    temperature = math.exp(float(logs[best]))
    # Predictions with no errors ask for 0, which would make a first error infinitely wrong.
    return 1.0 if temperature < 1.001 * COLDEST else temperature


def calibrate(link: Link, logits: Floats, temperatures: Floats) -> Floats:
    """`logits [samples, any]` and each sample's temperature to `[samples, classes]`."""
    scaled = torch.tensor(logits / temperatures[:, None])
    return link.log_probabilities(scaled.T).softmax(0).T.numpy()
