"""Labels and ids from NumPy, torch, pandas, Polars or a list, and the cohort that they make."""

import re
from collections.abc import Collection, Mapping, Sequence, Set
from typing import Any, Protocol

import numpy as np
import polars as pl

from bench.cohort.manifest import NO_ID, build_manifest
from bench.cohort.rows import Row
from bench.compute.numbers import as_array
from bench.spec.errors import BenchError, SettingsError, not_one_of
from bench.spec.params import Cohort
from bench.spec.phrases import counted, rows_named
from bench.spec.settings_file import check_settings
from bench.spec.text import fold


class _HasArray(Protocol):
    def __array__(self) -> Any: ...


Values = _HasArray | Sequence[Any]


def texts(given: Values, argument: str) -> list[str | None]:
    """As a table would hold them, with None for what is missing."""
    if given is None or isinstance(given, str | Set | Mapping) or not hasattr(given, "__len__"):
        raise SettingsError(
            f"{argument}: give one value for each sample, not a {type(given).__name__}."
        )
    # A list stays as it is, since NumPy would turn a NaN among text into "nan".
    plain = isinstance(given, list | tuple) and not any(hasattr(each, "detach") for each in given)
    array = np.array(given, object) if plain else as_array(given)
    if array.shape[1:] == (1,):
        array = array[:, 0]
    if array.ndim != 1 or not len(array):
        raise BenchError(f"{argument} has the shape {array.shape}. Give one value for each sample.")
    return [_text(each) for each in array.tolist()]


def required(given: Values, argument: str) -> list[str]:
    values = texts(given, argument)
    if missing := [at for at, each in enumerate(values) if each is None]:
        raise BenchError(f"{argument}: no value in {rows_named(missing)}. Fill in or remove each.")
    return [str(each) for each in values]


def patients_of(groups: Values) -> list[str]:
    if groups is None:
        raise SettingsError("groups: give each sample's patient. It is never guessed.")
    patients = [each or "" for each in texts(groups, "groups")]
    absent = {each for each in set(patients) if NO_ID.fullmatch(fold(each))}
    if missing := [at for at, each in enumerate(patients) if each in absent]:
        raise BenchError(
            f"groups: the patient is missing in {rows_named(missing)}. It is never guessed."
        )
    return patients


def cohort_of(classes: Values, nominal: bool, caller: str) -> Cohort:
    if isinstance(classes, Set):
        raise SettingsError("classes: a set has no order. Give a list, lowest first.")
    names = classes if isinstance(classes, str) else required(classes, "classes")
    return check_settings({"table": "arrays", "classes": names, "nominal": nominal}, Cohort, caller)


def refuse_sorted_classes(labels: Any, cohort: Cohort) -> None:
    """`classes=np.unique(labels)`, where the labels' own type knows better."""
    kind = getattr(labels, "dtype", None)
    if cohort.nominal or not (isinstance(kind, pl.Enum) or getattr(kind, "ordered", False)):
        return
    own = [name for name in map(_text, labels.dtype.categories) if name in cohort.classes]
    if sorted(own, key=str) == cohort.classes != own:
        raise SettingsError(
            f"classes: these are in alphabetical order, but the labels' categories run "
            f"{', '.join(map(str, own))}. Give them lowest first, or add `nominal=True`."
        )


def class_names(
    columns: dict[str, list[str]], classes: list[str], several: bool = False
) -> list[list[str]]:
    """Whole numbers are indices if no class is a number, and a 0 shows where they count from."""
    numbered = [key for key, values in columns.items() if all(map(str.isdigit, values))]
    from_zero = any("0" in columns[key] for key in numbered)
    numeric_classes = any(re.fullmatch(r"-?[\d.]+", name) for name in classes)
    found = []
    for argument, values in columns.items():
        as_indices = argument in numbered and from_zero and not numeric_classes
        keys = [str(k) for k in range(len(classes))] if as_indices else classes
        known = dict(zip(map(fold, keys), classes, strict=True))
        names = {}
        for value in dict.fromkeys(values):
            parts = value.split("|") if several else [value]
            if not all(fold(part) in known for part in parts):
                rows = rows_named([at for at, each in enumerate(values) if each == value])
                base = argument in numbered and not (from_zero or numeric_classes)
                advice = " Numbers are read as indices only if they count from 0." * base
                raise BenchError(f"{argument}, {rows}: {not_one_of(value, keys)}{advice}")
            names[value] = "|".join(known[fold(part)] for part in parts)
        found.append([names[value] for value in values])
    return found


def row_numbers(count: int) -> list[str]:
    """As ids, which sort in the order of the rows."""
    return [str(at).zfill(len(str(count - 1))) for at in range(count)]


def manifest_of(
    cohort: Cohort,
    labels: list[str],
    patients: list[str],
    samples: list[str],
    sites: list[str | None] | None = None,
) -> pl.DataFrame:
    rows = [
        Row(f"row {at}", samples[at], patient=patients[at], label=labels[at], site=site)
        for at, site in enumerate(sites or [None] * len(samples))
    ]
    return build_manifest(rows, cohort)


def require_aligned(given: Mapping[str, Any], read: Mapping[str, Collection[Any]]) -> None:
    """Arguments are matched by position, so they need one length, and pandas indexes one order."""
    if len({len(each) for each in read.values()}) > 1:
        sizes = ", ".join(f"{key} has {counted(len(each), 'row')}" for key, each in read.items())
        raise BenchError(f"{sizes}. Give each one row for each sample.")
    indexes = [(key, each.index) for key, each in given.items() if hasattr(each, "iloc")]
    for at, (first, index) in enumerate(indexes):
        for second, other in indexes[at + 1 :]:
            if not index.equals(other) and set(index) == set(other):
                raise BenchError(
                    f"{first} and {second} have the same pandas index in another order, and rows "
                    "are matched by position. Reindex one; or, if the positions are right, "
                    "pass `.to_numpy()`."
                )


def _text(value: Any) -> str | None:
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or type(value).__name__ in ("NAType", "NaTType") or value != value:
        return None
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return (value.decode() if isinstance(value, bytes) else str(value)).strip() or None
