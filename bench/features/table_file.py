"""One Parquet file of all samples' features, read a few samples at a time."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from bench.features.bag_files import checked_entry
from bench.features.store import Entry
from bench.features.table_layout import find_layout
from bench.spec.errors import BenchError
from bench.spec.text import first_few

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
            # One conversion for the batch: a frame for each sample is slow when it is wide.
            wide = None if self._layout.depth else _numbers(rows.select(self._layout.features))
            for name in batch["id"]:
                try:
                    yield name, self._entry(rows, index[name], wide)
                except BenchError as error:
                    yield name, error

    def _entry(self, rows: pl.DataFrame, at: list[int], wide: np.ndarray | None) -> Entry:
        layout = self._layout
        values = _vectors(rows[layout.features[0]].gather(at)) if wide is None else wide[at]
        if not layout.coords or not len(values):
            return checked_entry(values)
        places = rows.select(layout.coords)[at]
        coords = _vectors(places.to_series()) if places.width == 1 else _numbers(places)
        entry = checked_entry(values, coords)
        if len(np.unique(coords, axis=0)) < len(coords):
            raise BenchError("has two tiles at the same x and y. Remove the copies.")
        return entry


def _vectors(column: pl.Series) -> np.ndarray:
    """A column of vectors, or one row that holds a bag of them, as `[tiles, width]`."""
    column = column.arr.to_list() if column.dtype == pl.Array else column
    if column.has_nulls():
        raise BenchError(f'has no values in "{column.name}". Extract it again.')
    if isinstance(column.dtype, pl.List) and column.dtype.inner.is_nested():
        return _vectors(column[0].alias(column.name))
    widths = column.list.len().unique().sort().to_list()
    if len(widths) > 1:
        raise BenchError(f"has vectors of {widths[0]} and of {widths[-1]} values. Use one encoder.")
    if not any(widths):
        return np.empty(0)
    return _numbers(column.explode().to_frame()).reshape(len(column), -1)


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
