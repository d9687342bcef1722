"""An export's folder: files with their hashes, which appear together or not at all."""

import hashlib
import os
import shutil
import tempfile
from pathlib import Path

from bench.compute.files import UNFINISHED, read_json, write_bytes, write_json
from bench.images.sources import is_litter
from bench.spec.errors import BenchError, SettingsError
from bench.spec.phrases import first_few

INDEX = "export.json"
_KIND = "foldwise export"


def check_destination(folder: Path, replace: bool) -> None:
    """Even when asked, nothing but an earlier export's own files is replaced."""
    if folder.resolve() == Path.cwd():
        raise SettingsError(f"{folder} is the current folder. Name a new one.")
    if folder.resolve().is_mount():
        raise SettingsError(f"{folder} is a mount point. Name a new folder inside it.")
    above = next(each for each in folder.resolve().parents if each.exists())
    if not (above.is_dir() and os.access(above, os.W_OK)):
        raise SettingsError(f"{above} is no folder that can be written to. Name another place.")
    if not folder.exists() or (folder.is_dir() and not _entries(folder)):
        return
    try:
        own = {INDEX, *_hashes(folder)}
    except BenchError:
        raise SettingsError(
            f"{folder} exists and is no export, so it is never replaced. Name a new folder."
        ) from None
    if not replace:
        raise SettingsError(f"{folder} holds an export. Name a new folder, or add --force.")
    if others := [each.name for each in _entries(folder) if each.name not in own or each.is_dir()]:
        raise SettingsError(
            f"{folder} also holds {first_few(others)}, which would be lost. "
            "Move what is not the export's, or name a new folder."
        )


def write_folder(folder: Path, files: dict[str, bytes], replace: bool) -> None:
    target = folder.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    aside = Path(tempfile.mkdtemp(UNFINISHED, f".{target.name}.", target.parent))
    new, earlier = aside / "new", aside / "earlier"
    try:
        for name, content in files.items():
            write_bytes(new / name, content)
        hashes = {name: _sha256(name, content) for name, content in files.items()}
        write_json(new / INDEX, {"kind": _KIND, "files": hashes})
        check_destination(folder, replace)  # the fit may have taken hours
        if target.exists():
            target.rename(earlier)
        new.rename(target)
    finally:
        if earlier.exists() and not target.exists():
            earlier.rename(target)
        shutil.rmtree(aside)


def read_folder(folder: Path) -> dict[str, bytes]:
    """The very bytes that were checked."""
    hashes = _hashes(folder)
    present = {each.name for each in os.scandir(folder) if each.is_file()}
    files = {name: (folder / name).read_bytes() for name in hashes if name in present}
    faults = [
        f"{name} {'has changed' if name in files else 'is missing'}"
        for name, sha256 in hashes.items()
        if name not in files or _sha256(name, files[name]) != sha256
    ]
    if faults:
        raise damaged(folder, ", ".join(faults))
    return files


def damaged(folder: Path, fault: str) -> BenchError:
    return BenchError(f"{folder} is damaged: {fault}. Copy or export it again.")


def _entries(folder: Path) -> list[Path]:
    return sorted(each for each in folder.iterdir() if each.is_dir() or not is_litter(each.name))


def _hashes(folder: Path) -> dict[str, str]:
    """The index carries the format of all the files, so a newer one is refused here."""
    if not (folder / INDEX).is_file():
        if folder.is_dir() and any(folder.glob("member-*.safetensors")):
            raise damaged(folder, f"{INDEX} is missing")
        raise SettingsError(
            f"{folder} is no export: it has no {INDEX}. Give the folder that `bench export` made, "
            "and then the inputs."
        )
    try:
        index = read_json(folder / INDEX)
        if index["kind"] == _KIND:
            return dict(index["files"])
    except (ValueError, LookupError, TypeError):
        pass
    raise damaged(folder, f"{INDEX} cannot be read")


def _sha256(name: str, content: bytes) -> str:
    if not name.endswith(".safetensors"):
        content = content.replace(b"\r\n", b"\n")  # as git on Windows leaves text
    return hashlib.sha256(content).hexdigest()
