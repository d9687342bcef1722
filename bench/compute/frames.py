"""Parquet files. They go through bytes, since Polars reads `[` and `*` in a path as a pattern."""

import io
from pathlib import Path

import numpy as np
import polars as pl

from bench.compute.files import write_bytes
from bench.spec.errors import BenchError


def write_frame(path: Path, frame: pl.DataFrame, metadata: dict[str, str] | None = None) -> None:
    content = io.BytesIO()
    frame.rechunk().write_parquet(content, metadata=metadata)
    write_bytes(path, content.getvalue())


def read_frame(path: Path) -> pl.DataFrame:
    try:
        return pl.read_parquet(path.read_bytes())
    except pl.exceptions.PolarsError:
        raise BenchError(f"{path} is damaged. Run `dvc repro` to make it again.") from None


def matrix(lists: pl.Series) -> np.ndarray:
    """A column of lists of one length, as `[rows, length]`."""
    return lists.list.to_array(len(lists[0])).to_numpy()
