"""Statistics kept from one board to the next, each under the hash of all that it follows from."""

import hashlib
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from safetensors import SafetensorError
from safetensors.numpy import load, save

from bench.board.schema import Rows
from bench.compute.files import write_bytes
from bench.stats.arrays import Floats

Value = TypeVar("Value")


class Encoding(NamedTuple, Generic[Value]):
    to_bytes: Callable[[Value], bytes]
    from_bytes: Callable[[bytes], Value]


ARRAYS = Encoding[dict[str, Floats]](save, load)
ROWS = Encoding[dict[str, Rows]](lambda tables: json.dumps(tables).encode(), json.loads)


class Memory:
    def __init__(self, folder: Path | None, signature: str) -> None:
        """`signature` stands for what every entry depends on. With no folder, nothing is kept."""
        self._folder, self._signature = folder, signature
        self._used: set[Path] = set()

    def recall(
        self, inputs: Iterable[bytes], compute: Callable[[], Value], encoding: Encoding[Value]
    ) -> Value:
        if not self._folder:
            return compute()
        parts = (hashlib.sha256(each).digest() for each in (self._signature.encode(), *inputs))
        file = self._folder / hashlib.sha256(b"".join(parts)).hexdigest()
        self._used.add(file)
        try:
            return encoding.from_bytes(file.read_bytes())
        except (FileNotFoundError, SafetensorError, ValueError):
            value = compute()
            write_bytes(file, encoding.to_bytes(value))
            return value

    def forget_unused(self) -> None:
        for file in set(self._folder.glob("*") if self._folder else ()) - self._used:
            file.unlink(missing_ok=True)
