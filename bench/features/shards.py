"""Safetensors files, written and read one tensor at a time.

The library copies a whole file to write it and maps it to read it, and mapped pages count as the
process's memory. Here a read opens the file itself, so threads share nothing.
"""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.compute.files import file_digest, replacing
from bench.compute.formats import damaged, tensor_header, tensor_metadata

_NAME_DIGITS = 20
_DTYPES: dict[str, np.dtype] = {
    f"{kind.upper()}{8 * size}": np.dtype(f"<{kind}{size}")
    for kind, sizes in {"f": (2, 4, 8), "i": (1, 2, 4, 8), "u": (1, 2, 4, 8)}.items()
    for size in sizes
}
_CODES = {dtype: code for code, dtype in _DTYPES.items()}


class Stored(NamedTuple):
    """A tensor on disk."""

    file: Path
    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def read(self) -> np.ndarray:
        values = np.empty(self.shape, self.dtype)
        with self.file.open("rb") as file:
            file.seek(self.offset)
            if file.readinto(values.data) != values.nbytes:
                raise damaged(self.file)
        return values


def contents(path: Path) -> dict[str, Stored]:
    _, tensors, start = tensor_header(path)
    try:
        return {
            name: Stored(path, start + t["data_offsets"][0], _DTYPES[t["dtype"]], tuple(t["shape"]))
            for name, t in tensors.items()
        }
    except (ValueError, KeyError):
        raise damaged(path) from None


def write_shard(folder: Path, kind: str, tensors: Mapping[str, np.ndarray | Stored]) -> Path:
    """Named after its own hash. Arrays must be contiguous."""
    sha256 = hashlib.sha256()
    for piece in _pieces(tensors):
        sha256.update(piece)
    path = folder / f"{kind}-{sha256.hexdigest()[:_NAME_DIGITS]}.safetensors"
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.writelines(_pieces(tensors))
    return path


def is_intact(path: Path) -> bool:
    return path.stem.endswith(file_digest(path)[:_NAME_DIGITS])


def _pieces(tensors: Mapping[str, np.ndarray | Stored]) -> Iterator[bytes | memoryview]:
    # Wide types first, so that every tensor is aligned.
    ordered = sorted(tensors.items(), key=lambda item: (-item[1].dtype.itemsize, item[0]))
    header, end = {}, 0
    for name, tensor in ordered:
        span = [end, end := end + tensor.nbytes]
        header[name] = {"dtype": _CODES[tensor.dtype], "shape": tensor.shape, "data_offsets": span}
    text = json.dumps(
        {"__metadata__": tensor_metadata({}), **header}, separators=(",", ":")
    ).encode()
    text += b" " * (-len(text) % 8)
    yield len(text).to_bytes(8, "little") + text
    for _, tensor in ordered:
        yield (tensor.read() if isinstance(tensor, Stored) else tensor).data
