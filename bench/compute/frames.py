"""Parquet files. They go through bytes, since Polars reads `[` and `*` in a path as a pattern.

One changed bit in Parquet is often just another number, so each file holds its own checksum.
"""

import io
import re
import zlib
from pathlib import Path

import numpy as np
import polars as pl

from bench.compute.files import write_bytes
from bench.compute.formats import damaged, stamped, unstamped

_SEAL = b"crc32 %08x of %016x bytes"
_BLANK = _SEAL % (0, 0)
_ANY_SEAL = re.compile(rb"crc32 ([0-9a-f]{8}) of ([0-9a-f]{16}) bytes")
_UNREADABLE = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


def write_frame(path: Path, frame: pl.DataFrame, metadata: dict[str, str] | None = None) -> None:
    notes = stamped("parquet", metadata or {}) | {"foldwise_checksum": _BLANK.decode()}
    file = io.BytesIO()
    frame.rechunk().write_parquet(file, metadata={key: str(each) for key, each in notes.items()})
    content = file.getvalue()
    before, _, after = content.rpartition(_BLANK)
    write_bytes(path, before + _SEAL % (zlib.crc32(content), len(content)) + after)


def read_frame(path: Path) -> pl.DataFrame:
    content = path.read_bytes()
    _checked_notes(path, content)
    try:
        return pl.read_parquet(content)
    except _UNREADABLE:
        raise damaged(path) from None


def frame_notes(path: Path) -> dict[str, str]:
    """The file's metadata, once it is known to be whole and not too new."""
    return _checked_notes(path, path.read_bytes())


def matrix(lists: pl.Series) -> np.ndarray:
    """A column of lists of one length, as `[rows, length]`."""
    return lists.list.to_array(len(lists[0])).to_numpy()


def _checked_notes(path: Path, content: bytes) -> dict[str, str]:
    try:
        notes = unstamped("parquet", pl.read_parquet_metadata(content), path)
    except _UNREADABLE:
        raise damaged(path) from None
    seal = _ANY_SEAL.search(content, max(content.rfind(b"crc32 "), 0))
    # At another length it was saved again by some tool, which the audit and `verify` judge.
    if seal and int(seal[2], 16) == len(content):
        start = zlib.crc32(memoryview(content)[: seal.start()])
        if zlib.crc32(_BLANK + content[seal.end() :], start) != int(seal[1], 16):
            raise damaged(path)
    return notes
