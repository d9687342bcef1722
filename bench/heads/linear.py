"""Trains a batch of linear heads, each on its own rows, and predicts each one's held-out rows."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from bench.compute.devices import in_streams, pick_device
from bench.compute.progress import track
from bench.heads.adamw import solve_adamw
from bench.heads.exact import solve_exact
from bench.heads.links.base import Link
from bench.heads.problems import Problems
from bench.heads.scaling import Scaling, standardise
from bench.spec.candidate import Setting
from bench.splits.folds import Partition
from bench.stats.arrays import Flags, Floats, Integers

SOLVERS = {"exact": solve_exact, "adamw": solve_adamw}
# Feature values in one stack of training sets: what a core's share of the cache holds, or a GPU.
STACK_VALUES = {"cpu": 2_500_000, "cuda": 100_000_000}
# Larger sets still go four to a stack, to share the cost of Python, while memory allows.
MOST_STACK_VALUES = 50_000_000
STREAMS = 2


class Fit(NamedTuple):
    partition: Partition
    setting: Setting


class Fitted(NamedTuple):
    probabilities: Floats  # [held out, classes]
    predicted: Integers  # [held out]
    logits: Floats  # [held out, the link's logits]
    weights: Floats  # [scorers, width], over standardised features
    bias: Floats
    converged: bool
    steps: int


def train_linear(
    features: Floats, allowed: Flags, fits: Sequence[Fit], link: Link, solver: str, seed: int = 0
) -> list[Fitted]:
    """`features [samples, width]` may hold NaN; `allowed` is `[samples, classes]`.

    Only a fit's own training rows are gathered for it, so it never meets a held-out sample.
    """
    device = pick_device()
    device = device if device.type in STACK_VALUES else torch.device("cpu")  # MPS has no float64
    values = torch.as_tensor(features, dtype=torch.float64, device=device)
    labels = torch.as_tensor(allowed, dtype=torch.float64, device=device)
    impute = bool(np.isnan(features).any())

    def train(stack: list[list[int]]) -> dict[int, Fitted]:
        sets = [[fits[index] for index in members] for members in stack]
        problems, scalings = _gather(values, labels, sets, link, impute)
        solution = SOLVERS[solver](problems, seed)
        fitted: dict[int, Fitted] = {}
        for at, members in enumerate(stack):
            held_out = scalings[at].apply(values[sets[at][0].partition.held_out])
            fitted |= zip(
                members, _predict(link, held_out, *(part[at] for part in solution)), strict=True
            )
        return fitted

    stacks = list(_stacks(fits, features.shape[1], STACK_VALUES[device.type]))
    results: dict[int, Fitted] = {}
    trained = in_streams(train, stacks, min(len(stacks), STREAMS))
    for fitted in track(trained, len(stacks), "Fitting"):
        results |= fitted
    return [results[index] for index in range(len(fits))]


def _predict(
    link: Link, held_out: Tensor, weights: Tensor, bias: Tensor, converged: Tensor, steps: Tensor
) -> Iterator[Fitted]:
    logits = link.logits(weights @ held_out.T, bias)
    probabilities = link.log_probabilities(logits).softmax(-2)
    tensors = probabilities.mT, link.predict(logits), logits.mT, weights, bias
    return map(
        Fitted, *(each.cpu().numpy() for each in tensors), converged.tolist(), steps.tolist()
    )


def _stacks(fits: Sequence[Fit], width: int, stack_values: int) -> Iterator[list[list[int]]]:
    """Indices of fits. Fits that differ only in C share a set, and like sets share a stack."""
    sets: dict[tuple[int, float], list[int]] = {}
    for index, fit in enumerate(fits):
        sets.setdefault((id(fit.partition), fit.setting.dropout), []).append(index)
    for size in sorted(set(map(len, sets.values()))):
        alike = [members for members in sets.values() if len(members) == size]
        values = width * max(len(fits[members[0]].partition.train) for members in alike)
        most = max(1, stack_values // values, min(4, MOST_STACK_VALUES // values))
        count = min(len(alike), STREAMS * math.ceil(len(alike) / most / STREAMS))
        for part in np.array_split(np.array(alike), count):
            yield part.tolist()


def _gather(
    values: Tensor, labels: Tensor, sets: list[list[Fit]], link: Link, impute: bool
) -> tuple[Problems, list[Scaling]]:
    trains = [members[0].partition.train for members in sets]
    # Matrix products are a quarter faster on a multiple of 8 rows.
    rows = 8 * math.ceil(max(map(len, trains)) / 8)
    features = values.new_empty(len(sets), rows, values.shape[1])
    allowed = labels.new_zeros(len(sets), 1, labels.shape[1], rows)
    scalings = []
    for at, train in enumerate(trains):
        scaling, features[at, : len(train)] = standardise(values[train], impute)
        features[at, len(train) :] = 0
        allowed[at, 0, :, : len(train)] = labels[train].T
        scalings.append(scaling)
    c = values.new_tensor([[fit.setting.C for fit in members] for members in sets])
    dropout = [members[0].setting.dropout for members in sets]
    return Problems(link, features, allowed, c, dropout), scalings
