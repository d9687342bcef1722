"""Parquet files. They go through bytes, since Polars reads `[` and `*` in a path as a pattern."""

import io
from pathlib import Path

import polars as pl

from bench.compute.files import write_bytes


def write_frame(path: Path, frame: pl.DataFrame) -> None:
    content = io.BytesIO()
    frame.rechunk().write_parquet(content)
    write_bytes(path, content.getvalue())


def read_frame(path: Path) -> pl.DataFrame:
    return pl.read_parquet(path.read_bytes())
