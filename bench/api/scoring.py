"""`bench.score`: what `bench score` does, on arrays."""

import warnings
from typing import Any

import numpy as np
import polars as pl

from bench.api import columns
from bench.api.boards import Weight, check_weight, metrics_frame
from bench.api.columns import Values
from bench.board.notes import FEW_PATIENTS
from bench.board.table_scores import score_table
from bench.cohort.prediction_table import SUM_TOLERANCE, PredictionTable
from bench.compute.numbers import as_array
from bench.spec.errors import BenchError
from bench.spec.params import Statistics
from bench.spec.phrases import rows_named
from bench.spec.settings_file import check_settings
from bench.spec.text import fold
from bench.stats.arrays import Floats, Integers

_CALLER = "bench.score"


def score(
    labels: Values,
    predicted: Values,
    groups: Values,
    *,
    classes: Values,
    probabilities: Values | None = None,
    repeat: Values | None = None,
    nominal: bool = False,
    weight: Weight = "sample",
    replicates: int = 2000,
    level: float = 0.95,
    seed: int = 0,
) -> pl.DataFrame:
    """Every metric, with an interval from resampling `groups`: each sample's patient.

    `probabilities` is `[samples, classes]`, in the order of `classes`, which is lowest first.
    With `repeat`, each repeat is scored by itself and the scores are averaged.
    """
    check_weight(weight)
    cohort = columns.cohort_of(classes, nominal, _CALLER)
    asked = {"replicates": replicates, "level": level, "seed": seed}
    statistics = check_settings(asked, Statistics, _CALLER)
    given = {"labels": labels, "predicted": predicted} | (
        {} if repeat is None else {"repeat": repeat}
    )
    read = {key: columns.required(each, key) for key, each in given.items()}
    columns.refuse_sorted_classes(labels, cohort)
    patients = columns.patients_of(groups)
    chances = None if probabilities is None else _probabilities(probabilities, cohort.classes)
    columns.require_aligned(
        given | {"groups": groups, "probabilities": probabilities},
        {**read, "groups": patients, **({} if chances is None else {"probabilities": chances})},
    )
    names = columns.class_names({key: read[key] for key in ("labels", "predicted")}, cohort.classes)
    truth, guesses = (np.array([cohort.classes.index(name) for name in each]) for each in names)
    if chances is not None:
        _refuse_other_order(chances, guesses, cohort.classes)
    manifest = columns.manifest_of(cohort, names[0], patients, columns.row_numbers(len(truth)))
    clusters, repeats = (
        np.unique(each, return_inverse=True)[1]
        for each in (manifest["component"].to_numpy(), read.get("repeat", ["0"] * len(truth)))
    )
    if clusters.max() + 1 < FEW_PATIENTS:
        warnings.warn(f"With under {FEW_PATIENTS} patients, intervals run narrow.", stacklevel=2)
    table = PredictionTable(clusters, repeats, truth, guesses, chances)
    return metrics_frame(score_table(table, cohort.classes, cohort.nominal, statistics, weight))


def _probabilities(given: Any, classes: list[str]) -> Floats:
    """A frame whose columns are named after the classes may have them in any order."""
    try:
        values = np.array(list(as_array(given)), np.float64)
    except (ValueError, TypeError):
        raise BenchError("probabilities: give numbers, one for each class in every row.") from None
    if values.shape[1:] != (len(classes),):
        raise BenchError(
            f"probabilities has the shape {values.shape}. Give a column for each of the "
            f"{len(classes)} classes."
        )
    headers = [fold(str(each)).removeprefix("p_") for each in getattr(given, "columns", ())]
    numbered = type(getattr(given, "columns", None)).__name__ == "RangeIndex"  # so unnamed
    if set(headers) == set(map(fold, classes)) and not numbered:
        values = values[:, [headers.index(fold(name)) for name in classes]]
    if (broken := ~np.isfinite(values).all(1)).any():
        raise BenchError(
            f"probabilities: NaN or infinity in {rows_named(np.flatnonzero(broken).tolist())}."
        )
    if (off := (values < 0).any(1) | (np.abs(values.sum(1) - 1) > SUM_TOLERANCE)).any():
        raise BenchError(
            f"probabilities: negative, or with a sum other than 1, in "
            f"{rows_named(np.flatnonzero(off).tolist())}. Give them unrounded, as from a softmax."
        )
    return values


def _refuse_other_order(chances: Floats, predicted: Integers, classes: list[str]) -> None:
    """scikit-learn sorts class names, which turns Low, Medium, High into High, Low, Medium."""
    likeliest = chances.argmax(1)
    for order in (np.argsort(classes), np.arange(len(classes))[::-1]):
        if (likeliest == predicted).mean() < 0.9 <= (order[likeliest] == predicted).mean():
            raise BenchError(
                f"probabilities: `predicted` fits the order "
                f"{', '.join(classes[at] for at in order)}, and not {', '.join(classes)}. Reorder "
                "them, or pass a frame with a column named after each class."
            )
