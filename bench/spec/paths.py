"""Paths as typed on Windows or macOS, where case and the coding of accents make no difference."""

import contextlib
import os
from pathlib import Path

from bench.spec.text import fold


class Spellings:
    """Lists each folder at most once."""

    def __init__(self) -> None:
        self._folders: dict[str, dict[str, list[str]]] = {}

    def on_disk(self, start: Path, typed: str) -> str:
        """`typed`, with each name that is absent replaced by the only one like it, if any."""
        if os.path.lexists(os.path.join(start, typed)):  # noqa: PTH118 (fast over many files)
            return typed
        found = ""
        for name in typed.replace("\\", "/").split("/"):
            alike = self._names(start / found).get(fold(name), [])
            found += f"{alike[0] if len(alike) == 1 else name}/"
        return found[:-1] if os.path.lexists(start / found) else typed

    def _names(self, folder: Path) -> dict[str, list[str]]:
        if (key := str(folder)) not in self._folders:
            names = self._folders[key] = {}
            with contextlib.suppress(OSError, ValueError):
                for entry in folder.iterdir():
                    names.setdefault(fold(entry.name), []).append(entry.name)
        return self._folders[key]


def on_disk(path: Path) -> Path:
    return Path(Spellings().on_disk(Path(), str(path)))
