"""Hashes, and writes that a reader sees whole or not at all."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bench.compute.formats import damaged, stamped, unstamped

UNFINISHED = ".unfinished"
# Holds a value that is no mapping, so that the format has a place beside it.
_ALONE = "foldwise_value"


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def digest(value: Any) -> str:
    """The SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path, which takes the place of `path` if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Not the process id, which threads share and containers repeat.
    scratch = path.with_name(f"{path.name}.{os.urandom(4).hex()}{UNFINISHED}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    """Leaves a file that already holds `content` untouched, so that DVC need not hash it again."""
    if path.is_file() and path.read_bytes() == content:
        return
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_json(path: Path, value: Any) -> None:
    content = stamped("json", value if isinstance(value, dict) else {_ALONE: value})
    write_bytes(path, (json.dumps(content, indent=2, allow_nan=False) + "\n").encode())


def read_json(path: Path) -> Any:
    try:
        content = json.loads(path.read_bytes())
    except ValueError:
        raise damaged(path) from None
    if not isinstance(content, dict):
        return content
    content = unstamped("json", content, path)
    return content.get(_ALONE, content)
