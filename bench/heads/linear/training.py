"""Trains a batch of linear fits, each on its own rows, and predicts each one's held-out rows."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from bench.compute.devices import device_with_float64
from bench.features.bags import Bags
from bench.heads.fits import Fit, Fitted
from bench.heads.head import Head
from bench.heads.linear.adamw import solve_adamw
from bench.heads.linear.exact import solve_exact
from bench.heads.linear.model import LinearModel, pooled
from bench.heads.linear.problems import Problems
from bench.heads.linear.scaling import Scaling, standardise
from bench.heads.trainer import Trainer
from bench.spec.solver import Solver
from bench.stats.arrays import Flags

SOLVERS = {"exact": solve_exact, "adamw": solve_adamw}
# Values in one stack of training sets: what a core's share of the cache holds, or a GPU.
STACK_VALUES = {"cpu": 2_500_000, "cuda": 200_000_000}
# Larger fits still go four sets to a stack, to share the cost of Python, up to this size.
# `exact` stays within the blocks that malloc reuses. `adamw` shares its dropout masks as well.
MOST_STACK_VALUES = {"exact": 4_000_000, "adamw": 50_000_000}
STREAMS = 2


class LinearTrainer(Trainer):
    """Only a fit's own training rows are gathered for it, so it never meets a held-out sample."""

    def __init__(
        self, bags: Bags, allowed: Flags, head: Head, pooling: str = "mean", seed: int = 0
    ) -> None:
        """`allowed` is `[bags, classes]`. NaN in a bag is imputed."""
        self._rows = pooled(bags, pooling).to(device_with_float64())
        self._allowed = torch.tensor(allowed).to(self._rows)
        self._impute = bool(self._rows.isnan().any())
        self._head, self._seed = head, seed

    def train_stack(self, fits: list[Fit]) -> Iterator[Fitted]:
        return self._train([[fits[at] for at in each] for each in _sets(fits, range(len(fits)))])

    def bytes_for(self, fits: list[Fit]) -> int:
        rows = sum(len(fits[each[0]].partition.train) for each in _sets(fits, range(len(fits))))
        return 4 * rows * self._rows[0].nbytes

    def stacks(self, fits: Sequence[Fit]) -> Iterator[list[int]]:
        groups: dict[tuple[int, Solver], list[list[int]]] = {}
        for members in _sets(fits, range(len(fits))):
            groups.setdefault((len(members), fits[members[0]].setting.solver), []).append(members)
        for (_, solver), alike in groups.items():
            values = max(len(fits[each[0]].partition.train) for each in alike) * self._rows.shape[1]
            least = min(4, MOST_STACK_VALUES[solver.name] // values)
            most = max(1, least, STACK_VALUES[self._rows.device.type] // values)
            count = min(len(alike), STREAMS * math.ceil(len(alike) / most / STREAMS))
            for part in np.array_split(np.array(alike), count):
                yield part.ravel().tolist()

    def _train(self, sets: list[list[Fit]]) -> Iterator[Fitted]:
        solver, head = sets[0][0].setting.solver, self._head
        problems, scalings = self._gather(sets, solver)
        solution = SOLVERS[solver.name](problems, solver)
        converged, steps = solution.converged.tolist(), solution.steps.tolist()
        for at, (members, scaling) in enumerate(zip(sets, scalings, strict=True)):
            held_out = scaling.apply(self._rows[members[0].partition.held_out])
            weights, bias = (each[at] for each in solution.parameters)
            outputs = head.outputs(head.link.logits(weights @ held_out.T, bias))
            for c, (fit, output) in enumerate(zip(members, outputs, strict=True)):
                model = LinearModel(head, fit.setting, scaling, weights[c], bias[c])
                kept = model if fit.keep_model else None
                yield Fitted(output, kept, converged[at][c], steps[at][c])

    def _gather(self, sets: list[list[Fit]], solver: Solver) -> tuple[Problems, list[Scaling]]:
        trains = [members[0].partition.train for members in sets]
        # Matrix products are a quarter faster on a multiple of 8 rows.
        rows = 8 * math.ceil(max(map(len, trains)) / 8)
        features = self._rows.new_zeros(len(sets), rows, self._rows.shape[1])
        allowed = self._rows.new_zeros(len(sets), 1, self._allowed.shape[1], rows)
        scalings = []
        for at, train in enumerate(trains):
            scaling, features[at, : len(train)] = standardise(self._rows[train], self._impute)
            allowed[at, 0, :, : len(train)] = self._allowed[train].T
            scalings.append(scaling)
        c = features.new_tensor([[fit.setting.C for fit in members] for members in sets])
        dropout = [members[0].setting.dropout for members in sets]
        balanced = solver.class_weights == "balanced"
        return Problems(self._head, features, allowed, c, dropout, balanced, self._seed), scalings


def _sets(fits: Sequence[Fit], indices: Sequence[int]) -> list[list[int]]:
    """Fits that differ only in C share a training set."""
    sets: dict[object, list[int]] = {}
    for index in indices:
        partition, setting = fits[index][:2]
        sets.setdefault((id(partition), setting.dropout, setting.solver), []).append(index)
    return list(sets.values())
