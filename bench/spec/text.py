"""Text as people save and type it."""

import unicodedata
from pathlib import Path

from charset_normalizer import from_bytes

from bench.spec.errors import SettingsError


def read_text(path: Path) -> str:
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = from_bytes(path.read_bytes(), cp_isolation=encodings, threshold=10).best()
    if text is None:
        raise SettingsError(f"{path}: this is not a text file. Save it as UTF-8.")
    return str(text)


def fold(text: str) -> str:
    """The form under which names that differ only in case or spacing are equal."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def first_few(items: list[str], most: int = 5) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest
