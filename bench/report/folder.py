"""Writes a report's files among a user's own, and touches none of those."""

import contextlib
import hashlib
from pathlib import Path

from bench.compute.files import file_digest, read_json, write_bytes, write_json
from bench.spec.errors import SettingsError
from bench.spec.phrases import first_few

# Each file that a report wrote, with its hashes. One that has another hash is the user's.
LEDGER = ".foldwise-report.json"


def write_report(folder: Path, files: dict[str, bytes]) -> None:
    """Removes what is left of an earlier report. If a user's file is in the way, does nothing."""
    earlier = _ledger(folder)
    hashes = {name: [hashlib.sha256(content).hexdigest()] for name, content in files.items()}
    known = {name: earlier.get(name, []) + hashes.get(name, []) for name in earlier | hashes}
    ours = {name for name in known if _holds(folder, name, known[name])}
    if taken := sorted({p for name in files.keys() - ours for p in _in_the_way(folder, name)}):
        raise SettingsError(
            f"{first_few(list(map(str, taken)))}: not written by `bench report`, or changed since. "
            "Move what you want to keep, or choose another folder with -o."
        )
    write_json(folder / LEDGER, known)  # first, so that an interrupted run leaves no strangers
    for name in sorted(ours - files.keys()):
        (folder / name).unlink()
        for parent in Path(name).parents[:-1]:
            with contextlib.suppress(OSError):  # it is not empty
                (folder / parent).rmdir()
    for name, content in files.items():
        write_bytes(folder / name, content)
    write_json(folder / LEDGER, hashes)


def _ledger(folder: Path) -> dict[str, list[str]]:
    file = folder / LEDGER
    if not file.is_file():
        return {}
    try:
        return {name: list(each) for name, each in read_json(file).items()}
    except (ValueError, AttributeError, TypeError):
        raise SettingsError(f"{file} is damaged. Delete it, and the report beside it.") from None


def _holds(folder: Path, name: str, hashes: list[str]) -> bool:
    path = folder / name
    inside = path.resolve().is_relative_to(folder.resolve())
    return inside and not path.is_symlink() and path.is_file() and file_digest(path) in hashes


def _in_the_way(folder: Path, name: str) -> list[Path]:
    path, parents = folder / name, [folder / parent for parent in Path(name).parents]
    blocking = [each for each in parents if each.is_file()]
    blocking += [each for each in parents[:-1] if each.is_symlink()]
    return blocking + [path] * (path.exists() or path.is_symlink())
