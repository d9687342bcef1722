"""The visible sheets of a workbook, as text."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from bench.spec import limits
from bench.spec.errors import BenchError

Cells = list[list[str]]
Span = tuple[int, int, int, int]  # its first column and row, and its last, from 1

ZIPPED, BINARY = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # how .xlsx and .ods start, and .xls
_PLACE = rb"([A-Z]{1,3})(\d{1,9})"
_FILLED = re.compile(rb"<(?:\w+:)?c\s[^<>]*?\br=[\"']" + _PLACE + rb"[^<>]*(?<!/)>")
_MERGED = re.compile(rb"<(?:\w+:)?mergeCell\s+ref=[\"']" + _PLACE + b":" + _PLACE)
_BLOCK = 1 << 22
_TRIM = "Delete the rows and columns that lie beyond the table."


def read_sheets(path: Path) -> Iterator[tuple[str, Cells]]:
    import fastexcel

    content = path.read_bytes()
    try:
        merged = _survey(path, content) if content.startswith(ZIPPED) else {}
        book = fastexcel.read_excel(content)
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.visible == "visible" and sheet.width:
                size = sheet.total_height * sheet.width
                limits.check_limit(path, "cells", size, limits.TABLE_CELLS, _TRIM)
                numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float")
                cells = _in_full(sheet.to_polars(), numbers.to_polars())
                _fill_down(cells, merged.get(name, []))
                yield name, cells
    except (
        *(fastexcel.FastExcelError, ElementTree.ParseError, KeyError, ValueError),
        *(zipfile.BadZipFile, zlib.error, RuntimeError, EOFError),
    ) as error:
        cause = str(error).partition("\n")[0]
        raise BenchError(
            f"{path}: cannot be read as a workbook ({cause}). Save it again, without a password."
        ) from None


def _in_full(texts: Any, numbers: Any) -> Cells:
    """As text, fastexcel rounds to nine decimals, which would tie small probabilities at 0."""
    import polars as pl

    def exact(name: str) -> Any:
        text, number = texts[name].cast(pl.String), numbers[name].cast(pl.Float64)
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        return number.cast(pl.String).zip_with(rounded, text).fill_null("")

    return [list(row) for row in pl.DataFrame(list(map(exact, texts.columns))).iter_rows()]


def _fill_down(cells: Cells, spans: list[Span]) -> None:
    """A patient or a label that is merged over several rows holds for each."""
    for left, top, right, bottom in spans:
        if left == right and 0 < top <= len(cells) and 0 < left <= len(cells[0]):
            for row in cells[top:bottom]:
                row[left - 1] = cells[top - 1][left - 1]


def _survey(path: Path, content: bytes) -> dict[str, list[Span]]:
    """Each sheet's merged cells. It first refuses what would not fit in memory."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist()) // limits.MEGABYTE
        limits.check_limit(path, "MB when unzipped", size, limits.WORKBOOK_MEGABYTES, _TRIM)
        if "xl/workbook.xml" not in archive.namelist():
            with archive.open("content.xml") as member:
                _survey_open_document(path, member)
            return {}
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        merged = {}
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(
            ".//{*}sheet"
        ):
            target = targets[next((v for k, v in sheet.items() if k.endswith("}id")), None)]
            with archive.open(target[1:] if target.startswith("/") else f"xl/{target}") as member:
                merged[sheet.get("name", "")] = _survey_sheet(path, member)
        return merged


def _survey_sheet(path: Path, member: Any) -> list[Span]:
    """A sheet is loaded as one rectangle, so a stray cell far out would take gigabytes."""
    left, width, height, rest = 1 << 20, 0, 0, b""
    spans = []
    while block := member.read(_BLOCK):
        text = rest + block
        rest = text[-200:]  # a tag may straddle two blocks
        if places := _FILLED.findall(text):
            columns = list(map(_column, {letters for letters, _ in places}))
            left, width = min(left, *columns), max(width, *columns)
            height = max(height, *(int(row) for _, row in places))
        limits.check_limit(path, "cells", width * height, limits.TABLE_CELLS, _TRIM)
        spans += _MERGED.findall(text)
    # Empty columns on the left are not loaded.
    return [(_column(a) - left + 1, int(b), _column(c) - left + 1, int(d)) for a, b, c, d in spans]


def _survey_open_document(path: Path, member: Any) -> None:
    """One short tag can repeat a cell or a row a million times."""
    x = y = width = height = 0
    filled = False
    for _, element in ElementTree.iterparse(member):
        kind = element.tag.rpartition("}")[2]
        told = {name.rpartition("}")[2]: value for name, value in element.items()}
        if kind.endswith("table-cell"):
            x += int(told.get("number-columns-repeated", 1))
            if "value-type" in told:
                filled, width = True, max(width, x)
        elif kind == "table-row":
            y += int(told.get("number-rows-repeated", 1))
            x, filled, height = 0, False, y if filled else height
            limits.check_limit(path, "cells", width * height, limits.TABLE_CELLS, _TRIM)
        elif kind == "table":
            y = width = height = 0
        element.clear()


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
