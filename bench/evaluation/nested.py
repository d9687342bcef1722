"""Nested cross-validation of one candidate: inner folds choose its setting, outer folds test it."""

import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from bench.heads.head import Model, Output
from bench.heads.training import Fit, Fitted
from bench.spec.candidate import Setting
from bench.splits.folds import Partition, Splits
from bench.stats.arrays import Floats, Integers
from bench.stats.confusion import CONFUSION_METRICS, Confusion, confusion_counts

Train = Callable[[Sequence[Fit]], list[Fitted]]


class Evaluation(NamedTuple):
    """In the prediction tables, `row` is a sample's index in the arrays that were evaluated."""

    predictions: pl.DataFrame
    inner_predictions: pl.DataFrame  # out of fold, under each outer fold's chosen setting
    inner_scores: pl.DataFrame
    models: dict[tuple[int, int], Model]  # by repeat and fold
    fits: int
    unconverged: int


def evaluate_nested(
    train: Train, labels: Integers, splits: Splits, settings: Sequence[Setting], metric: str
) -> Evaluation:
    """Settings that tie on `metric` and macro-F1 are settled by their order."""
    keys, inner, outer = splits.outer_keys, splits.inner(), splits.outer()
    tried = train([Fit(part, setting, keep_model=False) for setting in settings for part in inner])
    scores = _score(tried, [labels[part.held_out] for part in inner] * len(settings), metric)
    # [outer fold, setting, (metric, macro-F1)], rounded so that equal scores are equal.
    scores = scores.reshape(len(settings), len(keys), -1, 2).mean(2).swapaxes(0, 1).round(12)
    chosen = [fold.index(max(fold)) for fold in scores.tolist()]
    final = train([Fit(part, settings[s]) for part, s in zip(outer, chosen, strict=True)])

    folds = splits.inner_folds
    out_of_fold = [tried[chosen[at // folds] * len(inner) + at] for at in range(len(inner))]
    inner_keys = [(*key, k) for key in keys for k in range(folds)]
    varied = {"C", "dropout"} if any(setting.dropout for setting in settings) else {"C"}
    inner_scores = pl.DataFrame(
        [
            (*key, json.dumps(setting.model_dump(include=varied)), *scores[at, s], s == chosen[at])
            for at, key in enumerate(keys)
            for s, setting in enumerate(settings)
        ],
        schema=["repeat", "fold", "settings", "score", "macro_f1", "chosen"],
        orient="row",
    )
    return Evaluation(
        _table(final, outer, keys, labels),
        _table(out_of_fold, inner, inner_keys, labels),
        inner_scores,
        {key: fitted.model for key, fitted in zip(keys, final, strict=True) if fitted.model},
        fits=len(tried) + len(final),
        unconverged=sum(not fitted.converged for fitted in (*tried, *final)),
    )


def output_table(outputs: Sequence[Output]) -> pl.DataFrame:
    probabilities, predicted, logits = map(np.concatenate, zip(*outputs, strict=True))
    score = probabilities @ np.arange(probabilities.shape[1])
    columns = {"predicted": predicted, "score": score, "probabilities": probabilities}
    table = pl.DataFrame(columns | {"logits": logits})
    return table.with_columns(pl.col("probabilities", "logits").arr.to_list())


def _score(fits: list[Fitted], labels: list[Integers], metric: str) -> Floats:
    classes = fits[0].output.probabilities.shape[1]
    pairs = zip(labels, (fit.output.predicted for fit in fits), strict=True)
    confusion = Confusion(np.stack([confusion_counts(*pair, classes) for pair in pairs]))
    return np.stack([CONFUSION_METRICS[name](confusion) for name in (metric, "macro_f1")], -1)


def _table(
    fits: list[Fitted], parts: list[Partition], keys: Sequence[tuple[int, ...]], labels: Integers
) -> pl.DataFrame:
    rows = np.concatenate([part.held_out for part in parts])
    places = np.repeat(keys, [len(part.held_out) for part in parts], axis=0)
    columns = dict(zip(("repeat", "fold", "inner_fold"), places.T, strict=False))
    where = pl.DataFrame(columns | {"row": rows, "label": labels[rows]})
    return where.hstack(output_table([fit.output for fit in fits]))
