"""Statistics kept from one board to the next, each under the hash of all that it follows from."""

import contextlib
import hashlib
import json
import zlib
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from safetensors.numpy import load, save

from bench.board.schema import Rows
from bench.compute.files import digest, file_digest, write_bytes
from bench.stats.arrays import Floats

Value = TypeVar("Value")
_SEAL = 4  # bytes


class Encoding(NamedTuple, Generic[Value]):
    to_bytes: Callable[[Value], bytes]
    from_bytes: Callable[[bytes], Value]


ARRAYS = Encoding[dict[str, Floats]](save, load)
ARRAY = Encoding[Floats](lambda array: save({"array": array}), lambda each: load(each)["array"])
ROWS = Encoding[dict[str, Rows]](lambda tables: json.dumps(tables).encode(), json.loads)


class Memory:
    def __init__(self, folder: Path | None, signature: str) -> None:
        """`signature` stands for what every entry depends on. With no folder, nothing is kept."""
        self._folder, self._signature = folder, signature
        self._used: set[Path] = set()

    def recall(
        self, inputs: Iterable[bytes], compute: Callable[[], Value], encoding: Encoding[Value]
    ) -> Value:
        """An entry that is damaged, or cannot be read or written, only costs the time."""
        if not self._folder:
            return compute()
        parts = (program().encode(), self._signature.encode(), *inputs)
        key = hashlib.sha256(b"".join(hashlib.sha256(each).digest() for each in parts)).hexdigest()
        self._used.add(file := self._folder / key)
        with contextlib.suppress(OSError):
            stored = file.read_bytes()
            if stored[:_SEAL] == _seal(key, content := stored[_SEAL:]):
                return encoding.from_bytes(content)
        value = compute()
        content = encoding.to_bytes(value)
        with contextlib.suppress(OSError):
            write_bytes(file, _seal(key, content) + content)
        return value

    def forget_unused(self) -> None:
        for file in set(self._folder.glob("*") if self._folder else ()) - self._used:
            file.unlink(missing_ok=True)


@cache
def program() -> str:
    """Another NumPy may draw other replicates, and paired rows must have the same ones."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return digest([np.__version__, *map(file_digest, sources)])


def _seal(key: str, content: bytes) -> bytes:
    return zlib.crc32(content, zlib.crc32(key.encode())).to_bytes(_SEAL)
