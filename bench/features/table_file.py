"""One Parquet file of all samples' features, read a few samples at a time."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from bench.features.bag_files import checked_entry
from bench.features.store import Entry
from bench.features.table_layout import find_layout
from bench.spec.errors import BenchError
from bench.spec.phrases import first_few

BATCH_BYTES = 128 << 20


class FeatureTable:
    def __init__(self, path: Path) -> None:
        with _reading():
            scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
            self._layout = layout = find_layout(scan.collect_schema())
            self._id = pl.col(layout.id).cast(pl.String)
            self._scan = scan.select(layout.id, *layout.features, *layout.coords)
            ids = scan.select(id=self._id).with_row_index("row")
            row = pl.col("row")
            spans = ids.group_by("id").agg(first=row.min(), last=row.max(), rows=pl.len())
            self._spans = spans.sort("first").collect(engine="streaming")
            self._row_bytes = path.stat().st_size / max(1, int(self._spans["rows"].sum()))
        for first in self._spans.filter(pl.col("id").is_null())["first"]:
            raise BenchError(f'"{layout.id}" is empty, first in row {first + 1}. Fill it in.')
        self.ids: list[str] = self._spans["id"].to_list()
        repeated = self._spans.filter(pl.col("rows") > 1)["id"].to_list()
        if repeated and layout.depth == 2:
            raise BenchError(f"each row holds a bag, and {first_few(repeated)} repeat. Keep one.")
        if repeated and not layout.names_tiles and 2 * len(repeated) < len(self.ids):
            raise BenchError(
                f"most ids have one row, and {first_few(repeated)} several. "
                "Remove the copies, or, if rows are tiles, add `x` and `y` or a `tile` column."
            )

    def entries(self, wanted: Collection[str]) -> Iterator[tuple[str, Entry | BenchError]]:
        """In the order of the file."""
        spans = self._spans.filter(pl.col("id").is_in(list(wanted)))
        before = (pl.col("rows").cum_sum() - pl.col("rows")) * self._row_bytes
        for batch in spans.with_columns(batch=before // BATCH_BYTES).partition_by("batch"):
            first, last = batch["first"][0], max(batch["last"])
            query = self._scan.slice(first, last + 1 - first).with_columns(self._id)
            with _reading():
                chosen = query.filter(self._id.is_in(batch["id"].to_list()))
                rows = chosen.collect(engine="streaming")
            places = rows.select(self._id.alias("id")).with_row_index().group_by("id").agg("index")
            index = dict(places.iter_rows())
            values, coords = _picker(rows[self._layout.features]), None
            if self._layout.coords:
                coords = _picker(rows[self._layout.coords])
            for name in batch["id"]:
                try:
                    yield name, _entry(values(index[name]), coords(index[name]) if coords else None)
                except BenchError as error:
                    yield name, error


def _entry(values: np.ndarray, coords: np.ndarray | None) -> Entry:
    entry = checked_entry(values, coords)
    if coords is not None and len(np.unique(coords, axis=0)) < len(coords):
        raise BenchError("has two tiles at the same x and y. Remove the copies.")
    return entry


def _picker(columns: pl.DataFrame) -> Callable[[list[int]], np.ndarray]:
    """From a sample's rows to `[tiles, width]`. Converting sample by sample would be slow."""
    column = columns.to_series()
    if not column.dtype.is_nested():
        return _numbers(columns).__getitem__
    column = column.arr.to_list() if column.dtype == pl.Array else column
    absent = BenchError(f'has no values in "{column.name}". Extract it again.')

    def bag(at: list[int]) -> np.ndarray:
        if (tiles := column[at[0]]) is None:
            raise absent
        return _picker(tiles.to_frame(column.name))(list(range(len(tiles))))

    if isinstance(column.dtype, pl.List) and column.dtype.inner.is_nested():
        return bag
    nulls, lengths = column.is_null().to_numpy(), column.list.len().fill_null(0).to_numpy()
    flat = _numbers(column.filter(lengths > 0).explode().to_frame()).ravel()
    ends = np.cumsum(lengths, dtype=np.int64)

    def vectors(at: list[int]) -> np.ndarray:
        if nulls[at].any():
            raise absent
        widths = np.unique(lengths[at]).tolist()
        if len(widths) > 1:
            raise BenchError(
                f"has vectors of {widths[0]} and {widths[-1]} values. Use one encoder."
            )
        if not any(widths):
            return np.empty(0)
        return np.stack([flat[end - widths[0] : end] for end in ends[at]])

    return vectors


def _numbers(frame: pl.DataFrame) -> np.ndarray:
    """A null becomes NaN, and is refused as one."""
    inexact = {name: pl.Float64 for name, dtype in frame.schema.items() if not dtype.is_float()}
    return frame.cast(pl.Schema(inexact)).to_numpy(order="c")


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise BenchError(
            f"cannot be read as a Parquet file ({type(error).__name__}). Save it again."
        ) from None
