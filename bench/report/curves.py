"""The points of a row's curves, from its held-out predictions."""

from typing import NamedTuple

import numpy as np
import polars as pl

from bench.compute.frames import matrix
from bench.stats.arrays import Flags, Floats
from bench.stats.calibration import ECE_BINS, confidence_bins

# The rates at which curves are read, so that repeats can be averaged.
GRID = np.linspace(0, 1, 201)


class ClassCurves(NamedTuple):
    """Each `[classes, GRID]`: one class against the rest, averaged over repeats."""

    sensitivity: Floats  # at each false positive rate
    precision: Floats  # at each recall


class Reliability(NamedTuple):
    """Of the bins of ECE that hold any prediction, pooled over repeats."""

    confidence: Floats
    accuracy: Floats
    share: Floats


def class_curves(predictions: pl.DataFrame) -> ClassCurves:
    repeats = []
    for part in predictions.sort("repeat").partition_by("repeat"):
        labels, chances = part["label"].to_numpy(), matrix(part["probabilities"])
        repeats.append([_curves(labels == k, own) for k, own in enumerate(chances.T)])
    mean = np.mean(repeats, axis=0)
    return ClassCurves(mean[:, 0], mean[:, 1])


def reliability(predictions: pl.DataFrame, column: str) -> Reliability:
    chances = matrix(predictions[column])
    confidence, right = chances.max(1), chances.argmax(1) == predictions["label"].to_numpy()
    bins = confidence_bins(confidence)
    counts = np.bincount(bins, minlength=ECE_BINS)
    held = counts > 0
    means = (np.bincount(bins, each, ECE_BINS)[held] / counts[held] for each in (confidence, right))
    return Reliability(next(means), next(means), counts[held] / len(bins))


def learning_curves(curves: pl.DataFrame) -> pl.DataFrame:
    """The inner fits' mean losses. It ends where the first fit stopped, or the mean would jump."""
    inner = curves.drop_nulls("inner_fold").sort("repeat", "fold", "inner_fold", "epoch")
    if inner.is_empty():
        return inner
    last = inner.group_by("repeat", "fold", "inner_fold").agg(pl.max("epoch"))["epoch"].min()
    losses = pl.col("training_loss", "validation_nll").fill_nan(None).mean()
    return inner.filter(pl.col("epoch") <= last).group_by("epoch").agg(losses).sort("epoch")


def _curves(positive: Flags, scores: Floats) -> tuple[Floats, Floats]:
    order = np.argsort(-scores, kind="stable")
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))  # tied scores go together
    true = np.cumsum(positive[order])[ends]
    recall, false_rate = true / positive.sum(), (ends + 1 - true) / (~positive).sum()
    # Where the curve is vertical, interpolation takes its top.
    sensitivity = np.interp(GRID, np.append(0, false_rate), np.append(0, recall))
    # Steps, as in average precision: straight lines between these points would flatter.
    reached = np.searchsorted(recall, np.maximum(GRID - 1e-12, 1e-12))
    return sensitivity, (true / (ends + 1))[reached]
