"""Trains the runs that a sweep still lacks."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby

import numpy as np

from bench.compute.progress import track
from bench.evaluation.candidate import Training
from bench.evaluation.sweep_runs import Job, Outcome, RunLog
from bench.heads.fits import Fit, Train
from bench.splits.folds import Partition


def train_runs(
    jobs: Sequence[Job], log: RunLog, prepare: Callable[[int], Training], at_once: Sequence[int]
) -> None:
    """`at_once` gives each variant's runs in a batch. Batches are the same after a kill."""

    @lru_cache(1)
    def ready(variant: int) -> tuple[Train, list[Partition]]:
        training = prepare(variant)
        inner = training.splits.inner()
        if at_once[variant] == 1 and not training.tunes:  # a first run also sets kernels up
            training.train([Fit(inner[0], next(j.setting for j in jobs if j.variant == variant))])
        return training.train, inner

    def finished() -> Iterator[Job]:
        for batch in _batches(jobs, at_once):
            if batch := [job for job in batch if job.key not in log]:
                train, inner = ready(batch[0].variant)
                fits = [Fit(inner[j.fold], j.setting, keep_model=False, seed=j.fold) for j in batch]
                log.add(
                    {
                        job.key: Outcome(
                            run.seconds, run.output.predicted, run.output.probabilities
                        )
                        for job, run in zip(batch, train(fits), strict=True)
                    }
                )
                yield from batch

    for _ in track(finished(), sum(job.key not in log for job in jobs), "Sweeping"):
        pass


def _batches(jobs: Sequence[Job], at_once: Sequence[int]) -> Iterator[list[Job]]:
    for variant, group in groupby(jobs, lambda job: job.variant):
        own, size = list(group), at_once[variant]
        if size == 1:  # shuffled, so that a machine that slows down favours no level
            own = [own[at] for at in np.random.default_rng(0).permutation(len(own))]
        yield from (own[start : start + size] for start in range(0, len(own), size))
