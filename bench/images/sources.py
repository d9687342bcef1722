"""What a sample's `path` holds: a field, a slide or a folder of tiles, and in which files."""

import os
import re
import struct
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import BinaryIO, NamedTuple

from bench.compute.files import digest, file_digest
from bench.spec.text import read_text

FIELD, SLIDE, FOLDER = "field", "slide", "folder"
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".jp2", ".gif")
MULTI_FILE_SUFFIXES = (".mrxs", ".vms", ".vmu", ".dcm")
SLIDE_SUFFIXES = (".svs", ".ndpi", ".scn", ".bif", ".svslide", ".czi", ".avs", *MULTI_FILE_SUFFIXES)
# What other tools leave off a sample's name. They read some formats that Foldwise does not.
PICTURE_SUFFIXES = (*IMAGE_SUFFIXES, *SLIDE_SUFFIXES, ".qptiff", ".isyntax", ".sdpc", ".vsi")
# Above any microscope camera's frame, and below what strains the memory when it is read whole.
MOST_FIELD_PIXELS = 50_000_000
_LITTER = {
    *("thumbs.db", "ehthumbs.db", "desktop.ini", "$recycle.bin", "system volume information"),
    *(".ds_store", "__macosx", "icon\r", "@eadir"),  # the last holds a file server's thumbnails
}
_WIDTH, _HEIGHT, _TILE_WIDTH = 256, 257, 322  # TIFF tags


class Source(NamedTuple):
    path: Path
    kind: str = FIELD
    mpp: float | None = None  # from the table, which overrides the file
    thumbnails: Path | None = None  # where to keep a thumbnail that costs a pass over the file


class Header(NamedTuple):
    pixels: int = 0
    tiled: bool = False


def kind_of(path: Path) -> str:
    """From the name and the header alone, so it is the same with or without the `slides` extra."""
    if path.is_dir():
        return FOLDER
    if has_slide_suffix(path.name):
        return SLIDE
    header = read_header(path)
    return SLIDE if header.tiled or header.pixels > MOST_FIELD_PIXELS else FIELD


def has_slide_suffix(name: str) -> bool:
    return name.lower().endswith(SLIDE_SUFFIXES)


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def is_litter(name: str) -> bool:
    return name.startswith(("._", "~$")) or name.lower() in _LITTER


def read_header(path: Path) -> Header:
    """Empty for another format or a damaged file, which its reader then reports."""
    # Not Image.open, which refuses large images and the compressions that scanners use.
    from PIL.JpegImagePlugin import JpegImageFile
    from PIL.PngImagePlugin import PngImageFile

    try:
        with path.open("rb") as file:
            start = file.read(2)
            file.seek(0)
            if start in (b"II", b"MM"):
                return _tiff_header(file)
            image = PngImageFile(file) if start == b"\x89P" else JpegImageFile(file)
            return Header(image.width * image.height)
    except (OSError, SyntaxError, ValueError, KeyError, TypeError, struct.error):
        return Header()


def _tiff_header(file: BinaryIO) -> Header:
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    start = file.read(16)
    tags = ImageFileDirectory_v2(start if start[2] == 43 else start[:8])  # 43 is BigTIFF
    file.seek(tags.next)
    with warnings.catch_warnings(action="ignore"):  # a damaged file is reported when it is read
        tags.load(file)
    return Header(tags[_WIDTH] * tags[_HEIGHT], _TILE_WIDTH in tags)


def find_files(root: Path, skip: Collection[Path] = ()) -> list[str]:
    """Sorted paths relative to `root`, without hidden files, system litter and `skip`."""
    skipped = {str(path.resolve()) for path in skip}
    found: list[str] = []

    def visit(folder: str, prefix: str, ancestors: set[str]) -> None:
        for entry in os.scandir(folder):
            if entry.name[0] == "." or is_litter(entry.name) or entry.path in skipped:
                continue
            if not entry.is_dir():
                found.append(prefix + entry.name)
            elif (real := os.path.realpath(entry.path)) not in ancestors:
                visit(real, f"{prefix}{entry.name}/", ancestors | {real})

    if root.is_dir():
        top = str(root.resolve())
        visit(top, "", {top})
    return sorted(found)


def tile_names(folder: Path) -> list[str]:
    return [name for name in find_files(folder) if is_image(name)]


def data_files(path: Path) -> list[Path]:
    """The other files that hold this sample's pixels."""
    suffix = path.suffix.lower()
    if path.is_dir():
        return [path / name for name in tile_names(path)]
    if suffix == ".mrxs":
        folder = path.with_name(path.stem)
        return [folder / name for name in find_files(folder)]
    if suffix in (".vms", ".vmu"):
        names = re.findall(r"(?m)^\w*File[^=\n]*=(.+)$", read_text(path))
        return [file for name in names if (file := path.parent / name.strip()).is_file()]
    if suffix == ".dcm":  # any of them may be another level of the slide
        levels = (each for each in path.parent.iterdir() if each.suffix.lower() == suffix)
        return sorted(each for each in levels if not is_litter(each.name))
    return []


def tile_digests(folder: Path) -> dict[str, str]:
    return {name: file_digest(folder / name) for name in tile_names(folder)}


def content_digest(path: Path) -> str:
    """The SHA-256 of a file, or a hash over all the files of a slide or a folder."""
    if path.is_dir():
        return digest(tile_digests(path))
    others = [file_digest(file) for file in data_files(path)]
    return digest([file_digest(path), others]) if others else file_digest(path)
