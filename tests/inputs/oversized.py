"""Reads inputs that are past a limit, under caps on memory and time, and prints each refusal."""

import json
import resource
import struct
import sys
import zipfile
import zlib
from pathlib import Path

import xlsxwriter

from bench.cohort.tables import open_table
from bench.images.reading import read_rgb
from bench.images.slides.tiling import choose_slide_tiles
from bench.images.sources import SLIDE, Source
from bench.images.views import view_parts
from bench.spec.candidate import Candidate
from bench.spec.errors import BenchError
from bench.spec.matrix import expand_matrix
from bench.spec.params import Params
from bench.spec.settings_file import check_settings, load_settings, read_yaml
from bench.spec.sweep import Sweep
from bench.spec.view import View
from tests.inputs.forms import save_open_document

MEMORY, CPU_SECONDS = 3 << 30, 30
CANDIDATE = "name: a\nencoder: resnet18\nhead: coral\nsolver: adamw\n"
PARAMS = "cohort: {recipe: demo}\n"
ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, 12)
)


def numbers(count):
    return str(list(range(1, count + 1)))


def written(content):
    (file := Path("input")).write_bytes(content.encode() if isinstance(content, str) else content)
    return file


def candidates(text):
    for cell in expand_matrix(read_yaml(written(CANDIDATE + text))[0], "input"):
        check_settings(cell, Candidate, "input")


def settings(model, text):
    load_settings(written(text), model)


def table(file):
    open_table(file, {"patient": "patient"}, "")


def hollow_file(size):
    with (file := Path("input")).open("wb") as opened:
        opened.truncate(size)
    return file


def workbook(stray_cell=None, padding=0):
    with xlsxwriter.Workbook(file := Path("input.xlsx")) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["patient", "p"])
        sheet.write(stray_cell or "A3", "q")
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", "")
        archive.getinfo("xl/padding.xml").file_size = padding
    return file


def png(width, height):
    """Only its first rows are there, so a reader that starts on it fails with another cause."""
    parts = (
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(bytes(1000)),
        b"IEND",
    )
    chunks = (struct.pack(">I", len(p) - 4) + p + struct.pack(">I", zlib.crc32(p)) for p in parts)
    return written(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))


def slide(width, height):
    view_parts(Source(png(width, height), SLIDE), View(name="tiles", mpp="native"))


GRID = f"grid: {{C: {numbers(100)}, epochs: {numbers(100)}"
VIEWS = str([{"name": "tiles", "size": 16 + n} for n in range(50)])
# By a part of the message that is expected.
CASES = {
    "MB; the most is 250": lambda: table(hollow_file(20 << 30)),
    "rows; the most is 5,000,000": lambda: table(written("patient\n" + "p\n" * 6_000_000)),
    "cells; the most is 50,000,000. Keep": lambda: table(
        written("patient" + "," * 9999 + "\np" * 99_999)
    ),
    "a cell has over 131,072": lambda: table(written('patient\n"' + "p" * 200_000)),
    "cells; the most is 50,000,000. Delete": lambda: table(workbook("XFD1048576")),
    "60,000,000 cells": lambda: table(save_open_document(Path("a.ods"), [(60_000, [(1, 1000)])])),
    "unzipped; the most is 1,000": lambda: table(workbook(padding=2_000_000_000)),
    "bytes; the most is 1,000,000": lambda: read_yaml(hollow_file(20 << 30)),
    "line 1: there are more than 20 levels": lambda: read_yaml(written("[" * 100_000)),
    "line 2: there are more than 20 levels": lambda: read_yaml(written("a: &a\n  b: *a")),
    "line 20: there are more than 20 levels": lambda: read_yaml(
        written("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2000)))
    ),
    "more than 50,000 values": lambda: settings(Params, PARAMS + ALIAS_BOMB),
    "more than 1,000,000 characters": lambda: read_yaml(
        written(f"[&a {'x' * 9999}{', *a' * 999}]")
    ),
    "candidates; the most is 1,000": lambda: candidates(
        f"matrix: {{view: {VIEWS}, labels: {numbers(99)}}}"
    ),
    "settings; the most is 10,000": lambda: candidates(f"{GRID}, patience: {numbers(100)}}}"),
    "in all; the most is 100,000": lambda: candidates(f"{GRID}}}\nmatrix: {{view: {VIEWS}}}"),
    "cells; the most is 10,000": lambda: settings(
        Sweep, f"base: a\n{GRID.replace('grid', 'factors')}, k: [1, 2]}}"
    ),
    "from 2 to 100 levels": lambda: settings(Sweep, f"base: a\nfactors: {{C: {numbers(101)}}}"),
    "replicates: Input should be less than or equal to 10000,": lambda: settings(
        Sweep, "base: a\nfactors: {C: [1, 2]}\nreplicates: 1e9"
    ),
    "replicates: Input should be less than or equal to 100000,": lambda: settings(
        Params, PARAMS + "statistics: {replicates: 1e9}"
    ),
    "repeats: Input should be less than or equal to 100,": lambda: settings(
        Params, PARAMS + "protocol: {repeats: 1e9}"
    ),
    "inner_folds); the most is 10,000": lambda: settings(
        Params, PARAMS + "protocol: {repeats: 100, outer_folds: 100}"
    ),
    "seed: Input should be less": lambda: settings(Params, PARAMS + "protocol: {seed: 1e19}"),
    "classes; the most is 1,000": lambda: settings(
        Params, f"cohort: {{table: t, classes: {numbers(1001)}}}"
    ),
    "(it has over 150,000,000 pixels": lambda: read_rgb(png(13_000, 13_000)),
    "over 150,000,000 pixels": lambda: read_rgb(png(10**6, 10**6)),
    "at most 1,000 times the other": lambda: read_rgb(png(1, 10**7)),
    "one side; the most is 1,000,000": lambda: slide(2_000_000, 2_000_000),
    "a tile; the most is 20,000,000": lambda: choose_slide_tiles(
        None, (10**6, 10**6), 16, View(), None
    ),
}


def refusal(read):
    try:
        read()
    except BenchError as error:
        return str(error)
    return "it was accepted"


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    json.dump({cause: refusal(read) for cause, read in CASES.items()}, sys.stdout)
