"""The p53 study's `adamw` solver: full-batch epochs, input dropout, patience on the training loss.

C supplies the penalty, so AdamW's own weight decay is 0.
"""

from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from bench.heads.problems import Problems, Solution

LEARNING_RATE = 0.01
EPOCHS = 500
PATIENCE = 30
# An epoch counts as progress if it lowers the best objective by this share.
PROGRESS = 1e-4
# Momentum first carries the weights far past the minimum. Patience counted from the dip before
# that would stop most fits near epoch 34, with weights three times too large.
UNWATCHED_EPOCHS = 50


def solve_adamw(problems: Problems, seed: int) -> Solution:
    problems = problems.in_float32()
    dropout = _Dropout(problems, seed)
    parameters = [problems.initial_weights(), problems.initial_bias()]
    optimiser = _AdamW(parameters)
    final = [torch.empty_like(parameter) for parameter in parameters]
    best = torch.full_like(problems.c, torch.inf)
    last_progress = torch.zeros_like(best, dtype=torch.int64)
    steps = torch.zeros_like(last_progress)
    for epoch in range(1, EPOCHS + 1):
        value, *gradients = problems.objective(dropout.features(epoch), *parameters)
        optimiser.step(gradients)
        if epoch < UNWATCHED_EPOCHS:
            continue
        progress = value < best * (1 - PROGRESS)
        best = torch.where(progress, value, best)
        last_progress.masked_fill_(progress, epoch)
        patient = last_progress > epoch - PATIENCE
        # A fit that has stopped keeps its place in the batch, and its result is set aside.
        stopping = (steps == 0) & (~patient | (epoch == EPOCHS))
        if stopping.any():
            steps[stopping] = epoch
            for kept, parameter in zip(final, parameters, strict=True):
                kept[stopping] = parameter[stopping]
            if steps.all():
                break
    converged = (steps < EPOCHS) | ~patient
    return Solution(final[0].double(), final[1].double(), converged, steps)


def dropout_mask(seed: int, epoch: int, shape: tuple[int, int], rate: float) -> Tensor:
    """Row i is the same whatever the number of rows, so a fit does not depend on its batch."""
    size = shape[0] * shape[1]
    noise = np.random.SFC64([seed, epoch]).random_raw(-(-size // 4)).view(np.uint16)[:size]
    return torch.from_numpy(noise >= round(rate * 65536)).view(shape).float().div_(1 - rate)


class _Dropout:
    def __init__(self, problems: Problems, seed: int) -> None:
        self._whole, self._seed = problems.features, seed
        self._dropped = self._whole.clone() if any(problems.dropout) else self._whole
        self._runs: dict[float, list[slice]] = {}
        for rate, run in groupby(range(len(self._whole)), problems.dropout.__getitem__):
            sets = list(run)
            if rate:
                self._runs.setdefault(rate, []).append(slice(sets[0], sets[-1] + 1))

    def features(self, epoch: int) -> Tensor:
        _, rows, width = self._whole.shape
        for rate, runs in self._runs.items():
            mask = dropout_mask(self._seed, epoch, (rows, width), rate).to(self._whole.device)
            for sets in runs:
                torch.mul(self._whole[sets], mask, out=self._dropped[sets])
        return self._dropped


class _AdamW:
    """Torch's fused kernel, called directly: `torch.optim` spends two seconds on imports."""

    def __init__(self, parameters: list[Tensor]) -> None:
        self._parameters = parameters
        self._first = [torch.zeros_like(parameter) for parameter in parameters]
        self._second = [torch.zeros_like(parameter) for parameter in parameters]
        self._step = parameters[0].new_zeros(())

    def step(self, gradients: list[Tensor]) -> None:
        self._step += 1
        torch._fused_adamw_(
            self._parameters,
            [gradient.contiguous() for gradient in gradients],
            self._first,
            self._second,
            [],
            [self._step] * len(gradients),
            lr=LEARNING_RATE,
            beta1=0.9,
            beta2=0.999,
            weight_decay=0.0,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )
