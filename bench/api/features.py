"""Vectors or bags from NumPy, torch, pandas, Polars or a list."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from bench.api.columns import Values
from bench.compute.numbers import as_array
from bench.spec.errors import BenchError, SettingsError
from bench.spec.phrases import first_few, rows_named
from bench.stats.arrays import Floats

_FORMS = "Give [samples, width], or a bag of [tiles, width] for each sample."


def bags_of(given: Values, argument: str) -> list[Floats]:
    """Each in its own float type, as imported features are kept."""
    if isinstance(given, str) or (not hasattr(given, "shape") and not hasattr(given, "__len__")):
        raise SettingsError(f"{argument} is a {type(given).__name__}. {_FORMS}")
    _require_numeric_columns(given, argument)
    rows = given if isinstance(given, list | tuple) else as_array(given)
    if not getattr(rows, "ndim", 1) or not len(rows):
        raise BenchError(f"{argument} is empty. {_FORMS}")
    bags = [_bag(each, f"{argument}, row {at}") for at, each in enumerate(rows)]
    [(usual, _)] = Counter(bag.shape[1] for bag in bags).most_common(1)
    if odd := [at for at, bag in enumerate(bags) if bag.shape[1] != usual]:
        raise BenchError(
            f"{argument}: most vectors have {usual} values, but not in {rows_named(odd)}. {_FORMS}"
        )
    if broken := [at for at, bag in enumerate(bags) if not np.isfinite(bag).all()]:
        raise BenchError(
            f"{argument}: NaN or infinity in {rows_named(broken)}. Extract those again, or remove "
            "the samples; filling gaps from the whole cohort would leak."
        )
    return bags


def refuse_columns(features: Any, argument: str, others: Iterable[tuple[str, Any]]) -> None:
    """A frame that still has the labels or the ids in it would give a score that means nothing."""
    for key, other in others:
        name = getattr(other, "name", None)
        if isinstance(name, str) and name in list(getattr(features, "columns", ())):
            raise BenchError(f'{argument} has the column "{name}", which is also `{key}`. Drop it.')


def _bag(given: Any, place: str) -> Floats:
    try:
        values = as_array(given)
        if values.dtype == object:
            values = np.array([_numbers(each) for each in values.tolist()], np.float64)
    except (ValueError, TypeError):
        raise BenchError(f"{place} is no vector or bag of numbers. {_FORMS}") from None
    if values.dtype.kind not in "fiub":
        raise BenchError(f"{place} holds values of type {values.dtype}. Give real numbers.")
    if values.ndim not in (1, 2) or not values.size:
        raise BenchError(f"{place} has the shape {values.shape}. {_FORMS}")
    kept = values.dtype.name if values.dtype.name in ("float16", "float32") else "float64"
    return np.atleast_2d(values).astype(kept, order="C")


def _numbers(cell: Any) -> Any:
    return np.nan if type(cell).__name__ == "NAType" else cell


def _require_numeric_columns(given: Any, argument: str) -> None:
    if not hasattr(given, "columns"):
        return
    kinds = zip(given.columns, given.dtypes, strict=True)
    numeric = ("float", "int", "uint", "bool", "sparse")
    if other := [f'"{name}"' for name, kind in kinds if not str(kind).lower().startswith(numeric)]:
        raise BenchError(
            f"{argument}: {first_few(other)} must be numeric. Select the feature columns, or pass "
            "a column of vectors by itself."
        )
