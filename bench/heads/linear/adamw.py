"""The p53 study's `adamw` solver: full-batch epochs, input dropout, patience on the training loss.

C supplies the penalty, so AdamW's own weight decay is 0.
"""

from itertools import groupby

import torch
from torch import Tensor

from bench.heads.adam import Adam
from bench.heads.dropout import dropout_mask
from bench.heads.linear.problems import Problems, Solution
from bench.heads.patience import Patience
from bench.spec.solver import Solver


def solve_adamw(problems: Problems, solver: Solver) -> Solution:
    problems = problems.in_float32()
    dropout, parameters = _Dropout(problems), problems.initial()
    optimiser, patience = Adam(parameters, solver), Patience(parameters, problems.c.shape, solver)
    for epoch in range(1, solver.epochs + 1):
        value, *gradients = problems.objective(dropout.features(epoch), *parameters)
        optimiser.step(gradients)
        if patience.all_stopped(epoch, value):
            break
    final = [each.double() for each in patience.final]
    return Solution(final, patience.converged, patience.epochs)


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
