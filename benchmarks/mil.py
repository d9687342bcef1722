"""Learned poolings on real bags: their speed against the usual loop, and their accuracy."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from bench.heads.fits import Fit, Fitted
from bench.splits.folds import Partition
from benchmarks.plain_mil import best_threads, usual_fit
from benchmarks.real_bags import BagCohort, candidate, classic, kirc
from benchmarks.timing import Comparison, timed

# Ilse et al. 2018, by ten-fold cross-validation.
PUBLISHED = {
    ("musk1", "attention"): 0.892,
    ("musk1", "gated-attention"): 0.900,
    ("elephant", "attention"): 0.868,
    ("elephant", "gated-attention"): 0.857,
}


def against_the_usual_loop() -> Iterator[Comparison]:
    cohort = kirc()
    splits = cohort.splits(repeats=1)

    def loop(fits: Sequence[Fit]) -> list[Fitted]:
        return [usual_fit(cohort, fit) for fit in fits]

    for pooling in ("attention", "k-top", "chowder"):
        chosen = candidate(pooling)
        ours, result = timed(partial(cohort.evaluate, chosen, splits))
        best_threads(cohort, Fit(splits.outer()[0], chosen.settings[0]))
        theirs, plain = timed(partial(cohort.evaluate, chosen, splits, loop))
        task = f"`{pooling}` on KIRC, {result.fits} fits of {chosen.solver.epochs} epochs"
        scores = f"QWK {cohort.score(result, 'qwk'):.3f}, {cohort.score(plain, 'qwk'):.3f}"
        yield Comparison(task, ours, "one bag a step", theirs, scores)


def k_top() -> Iterator[Comparison]:
    """K-TOP beside attention, in training and in prediction."""
    random = np.random.default_rng(0)
    slides = list(random.standard_normal((48, 2000, 1024), np.float32))
    cohorts = {
        "KIRC": kirc(),
        "bags of 2,000×1,024": BagCohort(slides, np.arange(48) % 3, np.arange(48)),
    }
    for name, cohort in cohorts.items():
        times, rows = [], np.arange(len(cohort.bags))
        for pooling in ("k-top", "attention"):
            chosen = candidate(pooling, solver={"epochs": 5})
            fits = [Fit(Partition(rows, rows[:1]), chosen.settings[0], seed=n) for n in range(4)]
            training, fitted = timed(partial(cohort.trainer(chosen), fits), runs=3)
            times.append((training, timed(partial(fitted[0].model.output, cohort.bags), 3)[0]))
        for task, ours, theirs in zip(("training", "predicting"), *times, strict=True):
            yield Comparison(f"`k-top` {task}, {name}", ours, "`attention`", theirs, "")


def classic_bags() -> Iterator[str]:
    for (name, pooling), published in PUBLISHED.items():
        cohort = classic(name)
        accuracy = cohort.score(cohort.evaluate(candidate(pooling), cohort.splits()), "accuracy")
        yield f"| {name} | `{pooling}` | {accuracy:.3f} | {published:.3f} |"
