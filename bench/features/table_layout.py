"""Which columns of a Parquet file hold the ids, the features and the coordinates.

Only one list column, or one numbered series of columns, can be features. A label that slipped in
among them would give a perfect score, so anything in doubt is refused.
"""

import re
from collections import Counter
from typing import NamedTuple

import polars as pl
from polars.datatypes import DataTypeClass

from bench.features.bag_files import COORDS, FEATURE_NAMES
from bench.spec.errors import BenchError
from bench.spec.phrases import first_few

_ID_NAMES = ("sample_id", "slide_id", "slide", "image_id", "image", "id", "path", "filename")
_TILE_NAMES = ("tile", "tile_id", "patch", "patch_id")
_PANDAS_INDEX = "__index_level_0__"
_NUMBERED = re.compile(r"(.*?)(\d+)")
_LABEL_LIKE = re.compile(r"label|target|class|grade|truth|outcome|one_?hot|^y[\W_]*$", re.I)


class Layout(NamedTuple):
    id: str
    features: list[str]
    depth: int  # 0: a column for each feature; 1: a vector in each row; 2: a bag in each row
    coords: list[str]  # x and y, one list column, or none
    names_tiles: bool  # a column says that rows are tiles


def find_layout(schema: pl.Schema) -> Layout:
    ids = _id_column(schema)
    columns = {name: dtype for name, dtype in schema.items() if name not in (ids, _PANDAS_INDEX)}
    scalars = {name.lower(): name for name, dtype in columns.items() if dtype.is_numeric()}
    coords = [scalars["x"], scalars["y"]] if {"x", "y"} <= scalars.keys() else []
    if not coords and COORDS in columns and _depth(columns[COORDS]):
        coords = [COORDS]
    tiles = [name for name in columns if name.lower() in _TILE_NAMES]
    columns = {name: dtype for name, dtype in columns.items() if name not in (*coords, *tiles)}
    listed = any(map(_depth, columns.values()))
    features = [_list_column(columns)] if listed else _series(columns)
    if _LABEL_LIKE.search(features[0].rstrip("0123456789")):
        raise BenchError(
            f"{_quoted(features)} would be the features, and that looks like a label. "
            "Name the features `features`, or f0, f1, ..."
        )
    depth = _depth(schema[features[0]])
    if coords and _depth(schema[coords[0]]) != (depth if depth == 2 else int(coords == [COORDS])):
        raise BenchError(f"{_quoted(coords)} must hold one x and y for each tile. Correct or drop.")
    return Layout(ids, features, depth, coords, bool(coords or tiles))


def _id_column(schema: pl.Schema) -> str:
    text = [name for name, dtype in schema.items() if dtype in (pl.String, pl.Categorical, pl.Enum)]
    found = (
        [name for name in schema if name.lower() == "sample"]
        or [name for name in schema if name.lower() in _ID_NAMES]
        or text
    )
    if len(found) != 1:
        doubt = f"any of {_quoted(found)} could hold the ids" if found else "no column holds ids"
        raise BenchError(f"{doubt}. Name the column of sample ids `sample`.")
    if found[0] not in text and not schema[found[0]].is_integer():
        raise BenchError(f'the ids in "{found[0]}" are {schema[found[0]]}. Save them as text.')
    return found[0]


def _list_column(columns: dict[str, pl.DataType]) -> str:
    lists = [name for name, dtype in columns.items() if _depth(dtype)]
    numbered = [n for n, dtype in columns.items() if dtype.is_float() and _NUMBERED.fullmatch(n)]
    found = [name for name in lists if name.lower() in FEATURE_NAMES] or lists + numbered
    if len(found) > 1:
        raise BenchError(
            f"any of {_quoted(found)} could hold the features. Keep one list column, `features`."
        )
    return found[0]


def _series(columns: dict[str, pl.DataType]) -> list[str]:
    numbers = [name for name, dtype in columns.items() if dtype.is_numeric() or dtype == pl.Boolean]
    numbered = {name: found for name in columns if (found := _NUMBERED.fullmatch(name))}
    prefixes = Counter(numbered[name][1] for name in numbers if name in numbered)
    prefix = prefixes.most_common(1)[0][0] if prefixes else None
    series = [name for name, found in numbered.items() if found[1] == prefix]
    remedy = "put the features in one list column, `features`"
    if not series:
        held = f"{_quoted(numbers)} may or may not be features" if numbers else "it has no features"
        raise BenchError(f"{held}. Name them f0, f1, ..., or {remedy}.")
    # Whole numbers among real ones are most likely a label that was stacked on.
    real = {name for name in series if columns[name].is_float()}
    features = real or set(series) & set(numbers)
    if stray := [name for name in dict.fromkeys(numbers + series) if name not in features]:
        kept = [name for name in series if name in features]
        raise BenchError(
            f'{_quoted(stray)} cannot be taken for features, as "{kept[0]}" to "{kept[-1]}" are: '
            f"the name or the type differs. Drop what is no feature, or {remedy}."
        )
    return sorted(series, key=lambda name: int(numbered[name][2]))


def _depth(dtype: pl.DataType | DataTypeClass) -> int:
    """How deeply numbers are nested in lists; 0 for anything else."""
    depth = 0
    while isinstance(dtype, pl.List | pl.Array):
        dtype, depth = dtype.inner, depth + 1
    return depth if dtype.is_numeric() and depth <= 2 else 0


def _quoted(names: list[str]) -> str:
    return first_few([f'"{name}"' for name in names])
