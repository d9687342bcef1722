"""Early stopping on the training objective, for fits that train side by side."""

from collections.abc import Sequence

import torch
from torch import Tensor

from bench.spec.solver import Solver

# An epoch counts as progress if it lowers the best objective by this share.
PROGRESS = 1e-4
# In full batches, momentum first carries the weights far past the minimum. Patience counted from
# the dip before that would stop most fits near epoch 34, with weights three times too large.
UNWATCHED_EPOCHS = 50


class Patience:
    """A fit that has stopped keeps its place in the batch, and its parameters are set aside."""

    def __init__(self, parameters: Sequence[Tensor], fits: Sequence[int], solver: Solver) -> None:
        """Each parameter leads with the axes `fits`."""
        self._parameters, self._solver = [each.detach() for each in parameters], solver
        self._best = parameters[0].new_full(tuple(fits), torch.inf)
        self._last_progress = torch.zeros_like(self._best, dtype=torch.int64)
        self.final = [torch.empty_like(each) for each in self._parameters]
        self.epochs = torch.zeros_like(self._last_progress)
        self.converged = torch.zeros_like(self._best, dtype=torch.bool)

    def all_stopped(self, epoch: int, objective: Tensor) -> bool:
        solver = self._solver
        first = UNWATCHED_EPOCHS if solver.name == "adamw" else 1
        if epoch < solver.epochs and (epoch < first or not solver.patience):
            return False
        progress = objective < self._best * (1 - PROGRESS)
        self._best = torch.where(progress, objective, self._best)
        self._last_progress.masked_fill_(progress, epoch)
        done = self._last_progress <= epoch - solver.patience
        stopping = (self.epochs == 0) & (done | (epoch == solver.epochs))
        if not stopping.any():
            return False
        self.epochs[stopping] = epoch
        self.converged |= stopping & done
        for kept, parameter in zip(self.final, self._parameters, strict=True):
            kept[stopping] = parameter[stopping]
        return bool(self.epochs.all())
