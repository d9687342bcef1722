"""Temperature scaling: one positive number divides every logit of a fold's model.

That keeps an ordinal link's thresholds in order, and the predicted class is never changed.
"""

import math

import numpy as np
import torch
from scipy.optimize import minimize_scalar

from bench.evaluation.tempering import COLDEST, HOTTEST
from bench.heads.links.base import Link
from bench.stats.arrays import Floats, Integers


def fit_temperature(link: Link, logits: Floats, labels: Integers) -> float:
    """Minimises the negative log-likelihood: on a coarse grid, then around its best point."""
    columns, truth = torch.tensor(logits).T, (torch.tensor(labels), torch.arange(len(labels)))

    def loss(log: float) -> float:
        return -float(link.log_probabilities(columns / math.exp(log))[truth].sum())

    grid, step = np.linspace(math.log(COLDEST), math.log(HOTTEST), 9, retstep=True)
    least, best = min((loss(each), each) for each in grid)
    near = max(grid[0], best - step), min(grid[-1], best + step)
    found = minimize_scalar(loss, bounds=near, method="bounded")
    temperature = math.exp(found.x if found.fun < least else best)
    # Predictions with no errors ask for 0, which would make a first error infinitely wrong.
    return 1.0 if temperature < 1.001 * COLDEST else temperature


def calibrate(link: Link, logits: Floats, temperatures: Floats) -> Floats:
    """`logits [samples, any]` and each sample's temperature to `[samples, classes]`."""
    scaled = torch.tensor(logits / temperatures[:, None])
    return link.log_probabilities(scaled.T).softmax(0).T.numpy()
