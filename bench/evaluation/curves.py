"""Learning curves. Test samples have no part in them."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from bench.heads.fits import Fitted
from bench.stats.arrays import Integers

_SCHEMA = dict.fromkeys(("repeat", "fold", "inner_fold", "epoch"), pl.Int64) | dict.fromkeys(
    ("training_loss", "validation_nll"), pl.Float64
)


def learning_curves(
    outer: Iterable[tuple[tuple[int, ...], Fitted]],
    inner: Iterable[tuple[tuple[int, ...], Fitted, Integers]],
) -> pl.DataFrame:
    """Each fit comes after its place; an inner one also has its validation labels."""
    rows = [
        (*key, None, epoch, loss, None)
        for key, fitted in outer
        for epoch, loss in enumerate(fitted.losses, 1)
    ]
    for key, fitted, labels in inner:
        right = {
            epoch: output.probabilities[np.arange(len(labels)), labels]
            for epoch, output in fitted.watched.items()
        }
        nll = {epoch: float(-np.log(each.clip(2.0**-52)).mean()) for epoch, each in right.items()}
        rows += [(*key, at, loss, nll.get(at)) for at, loss in enumerate(fitted.losses, 1)]
    return pl.DataFrame(rows, schema=_SCHEMA, orient="row")
