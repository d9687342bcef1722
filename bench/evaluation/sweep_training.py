"""Trains the runs that a sweep still lacks."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby

import numpy as np

from bench.compute.executor import open_executor
from bench.compute.machine import Machine
from bench.compute.progress import track
from bench.compute.shares import whole_device
from bench.evaluation.candidate import Training
from bench.evaluation.sweep_runs import Job, Outcome, RunLog
from bench.heads.fits import Fit
from bench.heads.trainer import Trainer
from bench.splits.folds import Partition

# Enough to keep the cores busy, and little to lose to a kill.
RUNS_AT_ONCE = 48


def train_runs(
    jobs: Sequence[Job], log: RunLog, variants: dict[int, Training], timed: bool
) -> None:
    """`variants` has those with runs to train. Batches are the same after a kill.

    Where time is the response, runs take turns on one device here, so that their times compare.
    """
    at_once = {at: 1 if timed or each.tunes else RUNS_AT_ONCE for at, each in variants.items()}
    batches = [
        lacking
        for batch in _batches([job for job in jobs if job.variant in variants], at_once)
        if (lacking := [job for job in batch if job.key not in log])
    ]
    prepare = partial(_Runner, variants, timed)
    with closing(Machine(prepare, gpus=False)) if timed else open_executor(prepare) as executor:

        def finished() -> Iterator[str]:
            for outcomes in executor.run(_Runner.train, batches, whole_device):
                log.add(outcomes)
                yield from outcomes

        for _ in track(finished(), sum(map(len, batches)), "Sweeping"):
            pass


class _Runner:
    """It holds one variant's features at a time."""

    def __init__(self, variants: dict[int, Training], timed: bool) -> None:
        self._variants, self._timed = variants, timed
        self._ready: dict[int, tuple[Trainer, list[Partition]]] = {}

    def train(self, batches: Sequence[list[Job]]) -> Iterator[dict[str, Outcome]]:
        for batch in batches:
            train, inner = self._ready.get(batch[0].variant) or self._load(batch[0])
            fits = [Fit(inner[j.fold], j.setting, keep_model=False, seed=j.fold) for j in batch]
            yield {
                job.key: Outcome(run.seconds, run.output.predicted, run.output.probabilities)
                for job, run in zip(batch, train(fits), strict=True)
            }

    def _load(self, job: Job) -> tuple[Trainer, list[Partition]]:
        self._ready.clear()
        training = self._variants[job.variant]
        train, inner = training.make_trainer(), training.splits.inner()
        if self._timed and not training.tunes:
            train.alone = True
            train([Fit(inner[0], job.setting)])  # a first run also sets kernels up
        self._ready[job.variant] = train, inner
        return train, inner


def _batches(jobs: Sequence[Job], at_once: dict[int, int]) -> Iterator[list[Job]]:
    for variant, group in groupby(jobs, lambda job: job.variant):
        own, size = list(group), at_once[variant]
        if size == 1:  # shuffled, so that a machine that slows down favours no level
            own = [own[at] for at in np.random.default_rng(0).permutation(len(own))]
        yield from (own[start : start + size] for start in range(0, len(own), size))
