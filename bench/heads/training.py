"""Trains a batch of fits, each on its own rows, and predicts each one's held-out rows."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from bench.compute.devices import in_streams, pick_device
from bench.compute.progress import track
from bench.compute.threads import core_count
from bench.features.bags import Bags
from bench.heads.adamw import solve_adamw
from bench.heads.exact import solve_exact
from bench.heads.head import Head, Model, Output
from bench.heads.instances import Instances
from bench.heads.problems import Problems
from bench.heads.scaling import Scaling, standardise
from bench.spec.candidate import Setting, Solver
from bench.splits.folds import Partition
from bench.stats.arrays import Flags

SOLVERS = {"exact": solve_exact, "adamw": solve_adamw}
# Values in one stack of training sets: what a core's share of the cache holds, or a GPU.
STACK_VALUES = {"cpu": 2_500_000, "cuda": 200_000_000}
# Larger linear fits still go four sets to a stack, to share the cost of Python, if memory allows.
MOST_STACK_VALUES = 50_000_000
STREAMS = 2


class Fit(NamedTuple):
    partition: Partition
    setting: Setting
    keep_model: bool = True


class Fitted(NamedTuple):
    output: Output  # for the held-out rows
    model: Model | None
    converged: bool
    steps: int


class Trainer:
    """Only a fit's own training rows are gathered for it, so it never meets a held-out sample."""

    def __init__(
        self, bags: Bags, allowed: Flags, head: Head, solver: Solver, seed: int = 0
    ) -> None:
        """`allowed` is `[bags, classes]`. NaN in a bag is imputed."""
        device = pick_device()
        # MPS has no float64.
        self._device = device if device.type in STACK_VALUES else torch.device("cpu")
        self._instances = Instances.of(map(head.pooling.instances, bags), self._device)
        self._allowed = torch.as_tensor(allowed, dtype=torch.float64, device=self._device)
        self._impute = bool(self._instances.values.isnan().any())
        self._head, self._solver, self._seed = head, solver, seed

    def __call__(self, fits: Sequence[Fit]) -> list[Fitted]:
        def train(stack: list[list[int]]) -> dict[int, Fitted]:
            fitted = self._train([[fits[index] for index in members] for members in stack])
            return dict(zip(np.ravel(stack).tolist(), fitted, strict=True))

        stacks = list(self._stacks(fits))
        arithmetic_bound = self._head.pooling.projections and self._device.type == "cpu"
        streams = min(len(stacks), max(STREAMS, core_count() // 2) if arithmetic_bound else STREAMS)
        results: dict[int, Fitted] = {}
        for fitted in track(in_streams(train, stacks, streams), len(stacks), "Fitting"):
            results |= fitted
        return [results[index] for index in range(len(fits))]

    def _stacks(self, fits: Sequence[Fit]) -> Iterator[list[list[int]]]:
        """Indices of fits, by set, by stack.

        Linear fits that differ only in C share a set. A learned pooling's products are wide enough
        alone, and its fits are too dear to keep running once they have stopped.
        """
        projections, width = self._head.pooling.projections, self._instances.values.shape[1]
        sets: dict[object, list[int]] = {}
        for index, fit in enumerate(fits):
            key = index if projections else (id(fit.partition), fit.setting.dropout)
            sets.setdefault(key, []).append(index)
        for size in sorted(set(map(len, sets.values()))):
            alike = [members for members in sets.values() if len(members) == size]
            rows = max(self._instances.sizes[fits[each[0]].partition.train].sum() for each in alike)
            # The features; then the projections with their gradients, and the optimiser's state.
            values = int(rows * width + 4 * projections * (rows + width))
            least = 1 if projections else min(4, MOST_STACK_VALUES // values)
            most = max(1, least, STACK_VALUES[self._device.type] // values)
            count = min(len(alike), STREAMS * math.ceil(len(alike) / most / STREAMS))
            for part in np.array_split(np.array(alike), count):
                yield part.tolist()

    def _train(self, sets: list[list[Fit]]) -> Iterator[Fitted]:
        problems, scalings = self._gather(sets)
        solution = SOLVERS[self._solver.name](problems, self._solver)
        converged, steps = solution.converged.tolist(), solution.steps.tolist()
        for at, (members, scaling) in enumerate(zip(sets, scalings, strict=True)):
            held_out, slots = self._instances.take(members[0].partition.held_out)
            parameters = [each[at] for each in solution.parameters]
            for c, output in enumerate(
                self._head.predict(scaling.apply(held_out), slots, parameters)
            ):
                model = Model(scaling, [each[c] for each in parameters])
                kept = model if members[c].keep_model else None
                yield Fitted(output, kept, converged[at][c], steps[at][c])

    def _gather(self, sets: list[list[Fit]]) -> tuple[Problems, list[Scaling]]:
        trains = [members[0].partition.train for members in sets]
        sizes = [self._instances.sizes[train] for train in trains]
        # Matrix products are a quarter faster on a multiple of 8 rows.
        counts = max(map(len, sizes)), max(int(each.sum()) for each in sizes)
        bags, instances = (8 * math.ceil(count / 8) for count in counts)
        new = self._allowed.new_zeros
        features = new(len(sets), instances, self._instances.values.shape[1])
        allowed = new(len(sets), 1, self._allowed.shape[1], bags)
        slots = new(len(sets), bags, int(max(map(np.max, sizes))), dtype=torch.int64) - 1
        scalings = []
        for at, train in enumerate(trains):
            values, places = self._instances.take(train)
            scaling, features[at, : len(values)] = standardise(values, self._impute)
            slots[at, : len(train), : places.shape[1]] = places
            allowed[at, 0, :, : len(train)] = self._allowed[train].T
            scalings.append(scaling)
        c = features.new_tensor([[fit.setting.C for fit in members] for members in sets])
        dropout = [members[0].setting.dropout for members in sets]
        return Problems(self._head, features, slots, allowed, c, dropout, self._seed), scalings
