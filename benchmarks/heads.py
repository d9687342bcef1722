"""Nested evaluation, 3 × 5 × 3, against the same evaluation with one fit at a time."""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from joblib import Parallel, delayed

from bench.compute.threads import core_count
from bench.evaluation.nested import Evaluation, evaluate_nested
from bench.heads.fits import Fit, Fitted, Train
from bench.heads.linear.exact import TOLERANCE
from bench.spec.grid import Setting
from bench.stats.confusion import CONFUSION_METRICS, Confusion, confusion_counts
from benchmarks.cohorts import ArrayCohort, make_cohort
from benchmarks.plain_heads import scikit_learn_fit, torch_fit
from benchmarks.timing import Comparison, timed

STUDY_CS = (0.1, 1, 10)


def adamw() -> Iterator[Comparison]:
    cohort = make_cohort(113, 1536, 67, 3)
    grid = [Setting(C=c, dropout=dropout) for c in STUDY_CS for dropout in (0.2, 0)]
    for head in ("coral", "softmax"):

        def loop(fits: Sequence[Fit], head: str = head) -> list[Fitted]:
            torch.set_num_threads(1)  # the faster setting for fits this small
            return [torch_fit(cohort, fit, head) for fit in fits]

        ours, result = _nested(cohort, cohort.trainer(head, "adamw"), grid, runs=5)
        theirs, plain = _nested(cohort, loop, grid, runs=1)
        task = f"`adamw` {head}, 113×1536, {result.fits} fits"
        yield Comparison(task, ours, "torch loop", theirs, _agreement(result, plain, cohort))


def exact() -> Iterator[Comparison]:
    grid = [Setting(C=c) for c in STUDY_CS]
    for cohort, runs in ((make_cohort(113, 768, 67, 3), 7), (make_cohort(1696, 768, 249, 4), 3)):
        ours, result = _nested(cohort, cohort.trainer("softmax", "exact"), grid, runs)
        trials = {}
        # One warm single-threaded process a core, in float32, with the better of two solvers.
        with Parallel(core_count()) as pool:
            pool(delayed(_fit_all)(cohort, [], "lbfgs") for _ in range(4 * core_count()))
            for solver in ("lbfgs", "newton-cg"):
                trials[solver] = _nested(
                    cohort, partial(_on_every_core, pool, cohort, solver), grid, runs
                )
        solver = min(trials, key=lambda name: trials[name][0])
        theirs, plain = trials[solver]
        task = f"`exact` softmax, {len(cohort.labels):,}×768, {result.fits} fits"
        agreement = _agreement(result, plain, cohort)
        yield Comparison(task, ours, f"scikit-learn {solver}", theirs, agreement)


def _on_every_core(
    pool: Parallel, cohort: ArrayCohort, solver: str, fits: Sequence[Fit]
) -> list[Fitted]:
    cores = core_count()
    shares = pool(delayed(_fit_all)(cohort, fits[core::cores], solver) for core in range(cores))
    return [shares[at % cores][at // cores] for at in range(len(fits))]


def _fit_all(cohort: ArrayCohort, fits: Sequence[Fit], solver: str) -> list[Fitted]:
    warnings.simplefilter("ignore")  # its line search gives up near this tolerance, in float32
    return [scikit_learn_fit(cohort, fit, TOLERANCE, solver) for fit in fits]


def _nested(
    cohort: ArrayCohort, train: Train, grid: list[Setting], runs: int
) -> tuple[float, Evaluation]:
    return timed(partial(evaluate_nested, train, cohort.labels, cohort.splits(), grid, "qwk"), runs)


def _agreement(ours: Evaluation, theirs: Evaluation, cohort: ArrayCohort) -> str:
    labels = ours.predictions["label"].to_numpy()
    first, second = (each.predictions["predicted"].to_numpy() for each in (ours, theirs))
    scores = [
        CONFUSION_METRICS["qwk"](Confusion(confusion_counts(labels, predicted, cohort.classes)))
        for predicted in (first, second)
    ]
    same = np.mean(first == second)
    if same < 0.9:
        raise SystemExit(f"Only {same:.1%} of the predictions agree, so the times do not compare.")
    return f"{same:.1%} of classes; QWK {scores[0]:.3f}, {scores[1]:.3f}"
