"""The p53 study's `adamw` solver: full-batch epochs, input dropout, patience on the training loss.

C supplies the penalty, so AdamW's own weight decay is 0.
"""

from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from bench.heads.problems import Problems, Solution
from bench.spec.candidate import Solver

# An epoch counts as progress if it lowers the best objective by this share.
PROGRESS = 1e-4
# Momentum first carries the weights far past the minimum. Patience counted from the dip before
# that would stop most fits near epoch 34, with weights three times too large.
UNWATCHED_EPOCHS = 50


def solve_adamw(problems: Problems, solver: Solver) -> Solution:
    problems = problems.in_float32()
    dropout = _Dropout(problems)
    parameters = problems.initial()
    optimiser = _AdamW(parameters, solver.rate)
    final = [torch.empty_like(parameter) for parameter in parameters]
    best = torch.full_like(problems.c, torch.inf)
    last_progress = torch.zeros_like(best, dtype=torch.int64)
    steps = torch.zeros_like(last_progress)
    for epoch in range(1, solver.epochs + 1):
        value, *gradients = problems.objective(dropout.features(epoch), *parameters)
        optimiser.step(gradients)
        if epoch < min(UNWATCHED_EPOCHS, solver.epochs):
            continue
        progress = value < best * (1 - PROGRESS)
        best = torch.where(progress, value, best)
        last_progress.masked_fill_(progress, epoch)
        patient = last_progress > epoch - solver.patience
        # A fit that has stopped keeps its place in the batch, and its result is set aside.
        stopping = (steps == 0) & (~patient | (epoch == solver.epochs))
        if stopping.any():
            steps[stopping] = epoch
            for kept, parameter in zip(final, parameters, strict=True):
                kept[stopping] = parameter[stopping]
            if steps.all():
                break
    converged = (steps < solver.epochs) | ~patient
    return Solution([each.double() for each in final], converged, steps)


def dropout_mask(
    seed: int, epoch: int, shape: tuple[int, int], rate: float, device: torch.device
) -> Tensor:
    """On a CPU, row i is the same whatever the number of rows, so a fit ignores its batch."""
    if device.type != "cpu":  # there, noise from the CPU would cost more than the epoch
        random = torch.Generator(device).manual_seed(seed << 20 | epoch)
        return (torch.rand(shape, generator=random, device=device) >= rate) / (1 - rate)
    size = shape[0] * shape[1]
    noise = np.random.SFC64([seed, epoch]).random_raw(-(-size // 4)).view(np.uint16)[:size]
    return torch.from_numpy(noise >= round(rate * 65536)).view(shape).float().div_(1 - rate)


class _Dropout:
    def __init__(self, problems: Problems) -> None:
        self._whole, self._seed = problems.features, problems.seed
        self._dropped = self._whole.clone() if any(problems.dropout) else self._whole
        self._runs: dict[float, list[slice]] = {}
        for rate, run in groupby(range(len(self._whole)), problems.dropout.__getitem__):
            sets = list(run)
            if rate:
                self._runs.setdefault(rate, []).append(slice(sets[0], sets[-1] + 1))

    def features(self, epoch: int) -> Tensor:
        _, rows, width = self._whole.shape
        for rate, runs in self._runs.items():
            mask = dropout_mask(self._seed, epoch, (rows, width), rate, self._whole.device)
            for sets in runs:
                torch.mul(self._whole[sets], mask, out=self._dropped[sets])
        return self._dropped


class _AdamW:
    """Torch's fused kernel, called directly: `torch.optim` spends two seconds on imports."""

    def __init__(self, parameters: list[Tensor], rate: float) -> None:
        self._parameters, self._rate = parameters, rate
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
            lr=self._rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=0.0,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )
