"""The files of a folder."""

import os
from collections.abc import Collection
from pathlib import Path

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp")
_LITTER = {"thumbs.db", "desktop.ini", "__macosx"}


def find_files(root: Path, skip: Collection[Path] = ()) -> list[str]:
    """Sorted paths relative to `root`, without hidden files, system litter and `skip`."""
    skipped = {str(path.resolve()) for path in skip}
    found: list[str] = []

    def visit(folder: str, prefix: str, ancestors: set[str]) -> None:
        for entry in os.scandir(folder):
            if entry.name[0] == "." or entry.name.lower() in _LITTER or entry.path in skipped:
                continue
            if not entry.is_dir():
                found.append(prefix + entry.name)
            elif (real := os.path.realpath(entry.path)) not in ancestors:
                visit(real, f"{prefix}{entry.name}/", ancestors | {real})

    if root.is_dir():
        top = str(root.resolve())
        visit(top, "", {top})
    return sorted(found)


def is_image(path: str) -> bool:
    return path.lower().endswith(IMAGE_SUFFIXES)
