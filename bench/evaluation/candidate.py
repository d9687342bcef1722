"""Evaluates one candidate on a manifest's samples."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from bench.cohort.manifest import scored_samples
from bench.compute.devices import in_streams, on_one_core
from bench.compute.executor import open_executor
from bench.compute.frames import matrix
from bench.compute.progress import duration, say
from bench.compute.threads import core_count
from bench.evaluation.calibration import calibrate, fit_temperature
from bench.evaluation.fold_models import BagsOf
from bench.evaluation.nested import Evaluation, evaluate_nested, inner_fits, outer_fits
from bench.evaluation.saved_fits import SavedFits
from bench.evaluation.selection import VIEW_ORDER, Complexity
from bench.heads.fits import Fit
from bench.heads.learner import Learner
from bench.heads.links.base import Link
from bench.heads.mil.training import BagTrainer
from bench.heads.trainer import SpreadTrainer, Trainer
from bench.spec.candidate import Candidate
from bench.spec.errors import BenchError
from bench.spec.phrases import first_few
from bench.splits.folds import Splits
from bench.splits.gate import with_partial_samples
from bench.stats.arrays import Flags

# With fewer, threads would only wait for Python.
ROWS_FOR_A_STREAM = 20_000


class Training(NamedTuple):
    make_trainer: Callable[[], Trainer]  # which reads the features, onto its thread's device
    samples: pl.DataFrame  # the scored ones, then any partial ones that train
    splits: Splits  # which admit those
    tunes: bool


def allowed_classes(samples: pl.DataFrame, classes: int) -> Flags:
    """`[samples, classes]`."""
    return np.column_stack([samples["allowed"].list.contains(k) for k in range(classes)])


def prepare_training(
    learner: Learner, bags_of: BagsOf, manifest: pl.DataFrame, splits: Splits, seed: int
) -> Training:
    samples = scored_samples(manifest)
    if learner.candidate.labels == "partial":
        samples, splits = with_partial_samples(manifest, splits)
    allowed = allowed_classes(samples, learner.classes)
    make_trainer = partial(learner.trainer, bags_of(samples["sample"].to_list()), allowed, seed)
    return Training(make_trainer, samples, splits, bool(learner.candidate.finetune))


def evaluate_candidate(
    learner: Learner,
    bags_of: BagsOf,
    manifest: pl.DataFrame,
    splits: Splits,
    metric: str,
    seed: int,
    saved: SavedFits | None = None,
) -> Evaluation:
    candidate, labels = learner.candidate, scored_samples(manifest)["label"].to_numpy()
    make_trainer, samples, splits, tunes = prepare_training(
        learner, bags_of, manifest, splits, seed
    )
    settings = candidate.settings
    with open_executor(make_trainer) as executor:
        if tunes:
            fits = inner_fits(splits, settings)
            fits += outer_fits(splits, settings[:1] * len(splits.outer_keys))
            for seconds in executor.run(_seconds_for, [fits]):
                estimate = f"an estimated {duration(seconds)} on one device"
                say(f"{candidate.name}: fine-tuning {len(fits):,} times will take {estimate}.")
        train = SpreadTrainer(executor)
        resuming = saved.around(train.as_finished, learner) if saved and tunes else train
        result = evaluate_nested(resuming, labels, splits, settings, metric)

    def with_ids(table: pl.DataFrame) -> pl.DataFrame:
        table = table.drop("row").hstack(samples.select("sample", "patient")[table["row"]])
        if broken := sorted(set(table.filter(~pl.col("score").is_finite())["sample"])):
            raise BenchError(
                f"{candidate.name}: the predictions for {first_few(broken)} are not finite. "
                "Look for extreme values in the features, or lower the solver's `rate`."
            )
        return table

    outer, inner = with_ids(result.predictions), with_ids(result.inner_predictions)
    return result._replace(
        predictions=with_calibration(outer, inner, learner.head.link), inner_predictions=inner
    )


def _seconds_for(trainer: Trainer, lists: Sequence[list[Fit]]) -> list[float]:
    return [trainer.seconds_for(fits) for fits in lists if isinstance(trainer, BagTrainer)]


def with_calibration(outer: pl.DataFrame, inner: pl.DataFrame, link: Link) -> pl.DataFrame:
    """Each outer fold's temperature comes from its inner out-of-fold predictions alone."""

    def temperature(fold: pl.DataFrame) -> float:
        return fit_temperature(link, matrix(fold["logits"]), fold["label"].to_numpy())

    folds = inner.partition_by("repeat", "fold", as_dict=True)
    streams = min(core_count(), 1 + len(inner) // ROWS_FOR_A_STREAM)
    by_fold = dict(zip(folds, in_streams(temperature, folds.values(), streams), strict=True))
    temperatures = np.array([by_fold[key] for key in outer.select("repeat", "fold").iter_rows()])
    with on_one_core():
        calibrated = pl.Series(calibrate(link, matrix(outer["logits"]), temperatures)).arr.to_list()
    return outer.with_columns(temperature=temperatures, calibrated=calibrated)


def complexity_of(candidate: Candidate, indexes: list[pl.DataFrame]) -> Complexity:
    """From the index of each feature set. Imported bags of several vectors count as tiles."""
    view: str = candidate.view.name
    if isinstance(candidate.encoder.features, str):
        view = "tiles" if (indexes[0]["tiles"] > 1).any() else "whole"
    width = sum(index["width"][0] for index in indexes)
    return Complexity(VIEW_ORDER.index(view), candidate.pooling.learned, width)
