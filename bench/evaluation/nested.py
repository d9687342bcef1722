"""Nested cross-validation of one candidate: inner folds choose its setting, outer folds test it."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from bench.evaluation.curves import learning_curves
from bench.evaluation.inner_scores import inner_scores
from bench.heads.fits import Fit, Fitted, Model, Train
from bench.heads.head import Output
from bench.spec.grid import Setting
from bench.splits.folds import Partition, Splits
from bench.stats.arrays import Integers

# The scores of a setting whose predictions are not finite.
DIVERGED = (-np.inf, -np.inf)


class Evaluation(NamedTuple):
    """In the prediction tables, `row` is a sample's index in the arrays that were evaluated."""

    predictions: pl.DataFrame
    inner_predictions: pl.DataFrame  # out of fold, under each outer fold's chosen setting
    inner_scores: pl.DataFrame
    curves: pl.DataFrame  # under the chosen settings; empty for linear heads
    models: dict[tuple[int, int], Model]  # by repeat and fold
    fits: int
    unconverged: int


def inner_fits(splits: Splits, settings: Sequence[Setting]) -> list[Fit]:
    """A partition has one seed, so settings are compared from the same start."""
    parts = list(enumerate(splits.inner(), len(splits.outer_keys)))
    return [
        Fit(part, setting, keep_model=False, seed=at, watch=True)
        for setting in settings
        for at, part in parts
    ]


def outer_fits(splits: Splits, chosen: Sequence[Setting]) -> list[Fit]:
    pairs = zip(splits.outer(), chosen, strict=True)
    return [Fit(part, setting, seed=at) for at, (part, setting) in enumerate(pairs)]


def evaluate_nested(
    train: Train, labels: Integers, splits: Splits, settings: Sequence[Setting], metric: str
) -> Evaluation:
    """Settings that tie on `metric` and macro-F1 are settled by their order."""
    keys, inner, folds = splits.outer_keys, splits.inner(), splits.inner_folds
    tried = train(inner_fits(splits, settings))
    truths, classes = (
        [labels[part.held_out] for part in inner],
        tried[0].output.probabilities.shape[1],
    )

    def trial(key: int, setting: int) -> tuple[float, float]:
        own = range(key * folds, (key + 1) * folds)
        outputs = [tried[setting * len(inner) + at].output for at in own]
        if not all(np.isfinite(each.probabilities).all() for each in outputs):
            return DIVERGED
        pairs = [(truths[at], each.predicted) for at, each in zip(own, outputs, strict=True)]
        return inner_scores(pairs, classes, metric)

    scores = [[trial(key, s) for s in range(len(settings))] for key in range(len(keys))]
    chosen = [fold.index(max(fold)) for fold in scores]
    final = train(outer_fits(splits, [settings[s] for s in chosen]))

    out_of_fold = [tried[chosen[at // folds] * len(inner) + at] for at in range(len(inner))]
    inner_keys = [(*key, k) for key in keys for k in range(folds)]
    names = _names(settings)
    trials = pl.DataFrame(
        [
            (*key, name, *scores[at][s], s == chosen[at])
            for at, key in enumerate(keys)
            for s, name in enumerate(names)
        ],
        schema=["repeat", "fold", "settings", "score", "macro_f1", "chosen"],
        orient="row",
    )
    return Evaluation(
        _table(final, splits.outer(), keys, labels),
        _table(out_of_fold, inner, inner_keys, labels),
        trials,
        learning_curves(
            zip(keys, final, strict=True), zip(inner_keys, out_of_fold, truths, strict=True)
        ),
        {key: fitted.model for key, fitted in zip(keys, final, strict=True) if fitted.model},
        fits=len(tried) + len(final),
        unconverged=sum(not fitted.converged for fitted in (*tried, *final)),
    )


def output_table(outputs: Sequence[Output]) -> pl.DataFrame:
    probabilities, predicted, logits = map(np.concatenate, zip(*outputs, strict=True))
    # The rounding follows the layout in memory, which a journey from a worker may change.
    score = np.ascontiguousarray(probabilities) @ np.arange(probabilities.shape[1])
    columns = {"predicted": predicted, "score": score, "probabilities": probabilities}
    table = pl.DataFrame(columns | {"logits": logits})
    return table.with_columns(pl.col("probabilities", "logits").arr.to_list())


def _names(settings: Sequence[Setting]) -> list[str]:
    """As JSON: C and dropout where they are in use, and whatever else varies."""
    cells = [setting.options() for setting in settings]
    shown = [
        key
        for key, first in cells[0].items()
        if any(cell[key] != first or (key in ("C", "dropout") and first) for cell in cells)
    ]
    return [json.dumps({key: cell[key] for key in shown}) for cell in cells]


def _table(
    fits: list[Fitted], parts: list[Partition], keys: Sequence[tuple[int, ...]], labels: Integers
) -> pl.DataFrame:
    rows = np.concatenate([part.held_out for part in parts])
    places = np.repeat(keys, [len(part.held_out) for part in parts], axis=0)
    columns = dict(zip(("repeat", "fold", "inner_fold"), places.T, strict=False))
    where = pl.DataFrame(columns | {"row": rows, "label": labels[rows]})
    return where.hstack(output_table([fit.output for fit in fits]))
