"""Evaluates one candidate on bags of features."""

from functools import partial
from pkgutil import resolve_name

import numpy as np
import polars as pl

from bench.evaluation.nested import Evaluation, evaluate_nested
from bench.evaluation.selection import VIEW_ORDER, Complexity
from bench.features.bags import Bags
from bench.heads.catalogue import POOLINGS, make_link
from bench.heads.linear import train_linear
from bench.spec.candidate import Candidate
from bench.spec.errors import BenchError
from bench.spec.text import first_few
from bench.splits.folds import Splits


def evaluate_candidate(
    candidate: Candidate,
    bags: Bags,
    samples: pl.DataFrame,
    splits: Splits,
    classes: int,
    metric: str,
    seed: int,
) -> Evaluation:
    """`samples` has `sample`, `patient` and `label`, in the order of `bags` and `splits`."""
    labels = samples["label"].to_numpy()
    features = resolve_name(POOLINGS[candidate.pooling.name].code)(bags)
    allowed = labels[:, None] == np.arange(classes)
    link = make_link(candidate.head, classes)
    train = partial(train_linear, features, allowed, link=link, solver=candidate.solver, seed=seed)
    result = evaluate_nested(train, labels, splits, candidate.settings, metric)

    def with_ids(table: pl.DataFrame) -> pl.DataFrame:
        ids = samples.select("sample", "patient")[table["row"]]
        table = table.drop("row").hstack(ids)
        if broken := sorted(set(table.filter(~pl.col("score").is_finite())["sample"])):
            raise BenchError(
                f"{candidate.name}: the predictions for {first_few(broken)} are not finite. "
                "Look for extreme values in the features."
            )
        return table

    return result._replace(
        predictions=with_ids(result.predictions),
        inner_predictions=with_ids(result.inner_predictions),
    )


def complexity_of(candidate: Candidate, index: pl.DataFrame) -> Complexity:
    """`index` has each bag's `tiles` and `width`. Imported bags of several count as tiles."""
    view: str = candidate.view.name
    if candidate.encoder.features:
        view = "tiles" if (index["tiles"] > 1).any() else "whole"
    learned = POOLINGS[candidate.pooling.name].learned
    return Complexity(VIEW_ORDER.index(view), learned, index["width"][0])
