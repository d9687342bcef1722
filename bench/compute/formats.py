"""The format version that every stored file carries, and the two ways a file can be unreadable.

Raise a number when an earlier Foldwise would misread a file of that kind, and keep reading the
earlier ones. The board is the exception: it is derived, so raise its method too and it is rebuilt.
"""

import json
import os
from pathlib import Path
from typing import Any, Literal

from bench.spec.errors import BenchError

Kind = Literal["json", "parquet", "safetensors", "board"]
FORMATS: dict[Kind, int] = {"json": 1, "parquet": 1, "safetensors": 1, "board": 1}
FORMAT_KEY = "foldwise_format"


class DamagedError(BenchError, ValueError):
    path: Path


class NewerFormatError(BenchError):
    """Unlike damage, no reason to make the file again."""


def damaged(path: Path, remedy: str = "Run `dvc repro` to get it back.") -> DamagedError:
    error = DamagedError(f"{path} is damaged. {remedy}")
    error.path = path.absolute()
    return error


def stamped(kind: Kind, content: dict[str, Any]) -> dict[str, Any]:
    return {FORMAT_KEY: FORMATS[kind], **content}


def unstamped(kind: Kind, content: dict[str, Any], path: Path) -> dict[str, Any]:
    """Refuses a newer format. A file that another tool saved has none, and is taken as it is."""
    found = str(content.get(FORMAT_KEY, FORMATS[kind]))
    if not found.isdecimal():
        raise damaged(path)
    if int(found) > FORMATS[kind]:
        raise NewerFormatError(
            f"{path} is from a newer Foldwise: its format is {found}, and this one reads up to "
            f"{FORMATS[kind]}. Upgrade Foldwise to open it."
        )
    return {key: value for key, value in content.items() if key != FORMAT_KEY}


def tensor_metadata(about: dict[str, Any]) -> dict[str, str]:
    """For a safetensors file. One entry, since the library writes several in any order."""
    return {"about": json.dumps(stamped("safetensors", about))}


def tensor_header(path: Path) -> tuple[dict[str, Any], dict[str, Any], int]:
    """Of a safetensors file: what `tensor_metadata` was given, the tensors, and their offset."""
    with path.open("rb") as file:
        size, start = os.fstat(file.fileno()).st_size, 8 + int.from_bytes(file.read(8), "little")
        text = file.read(start - 8) if start <= size else b""
    try:
        tensors = json.loads(text)
        notes = tensors.pop("__metadata__", {})
        about = unstamped("safetensors", json.loads(notes.get("about", "{}")), path)
        end = max((each["data_offsets"][1] for each in tensors.values()), default=0)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise damaged(path) from None
    if start + end != size:
        raise damaged(path)
    return about, tensors, start
