"""A table's file as cells of text: once for each separator, or for each sheet."""

import csv
import io
import unicodedata
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bench.cohort.workbooks import BINARY, ZIPPED, Cells, read_sheets
from bench.spec import limits
from bench.spec.errors import BenchError, SettingsError
from bench.spec.text import read_text, without_fence

SEPARATORS = ",;\t|"
ROWS_ABOVE_HEADER = 50
# Added below a text table. A quote that is never closed swallows it.
END = "\0"
_SHRINK = "Keep only the rows and columns that are needed."


class Reading(NamedTuple):
    rows: Callable[[], Iterator[list[str]]]
    separator: str = ""
    sheet: str = ""

    def top(self) -> Cells:
        return list(islice(self.rows(), ROWS_ABOVE_HEADER))


def readings(path: Path) -> list[Reading]:
    """A workbook is known by its content: hospital systems often name plain text `.xls`."""
    if not path.is_file():
        raise SettingsError(f"{path}: there is no such table. Correct the path.")
    size = path.stat().st_size // limits.MEGABYTE
    limits.check_limit(path, "MB", size, limits.TABLE_MEGABYTES, _SHRINK)
    with path.open("rb") as file:
        if file.read(4) in (ZIPPED, BINARY):
            return [Reading(cells.__iter__, sheet=name) for name, cells in read_sheets(path)]
    text = without_fence(read_text(path)).removesuffix("\x1a")  # as `copy a+b` ends a file
    if text[:200].count("\0") > len(text[:200]) // 10:
        raise BenchError(f'{path}: this is not plain text. Save it as "CSV UTF-8" or as .xlsx.')
    rows = max(text.count("\n"), text.count("\r"))
    limits.check_limit(path, "rows", rows, limits.TABLE_ROWS, _SHRINK)
    check_cells(path, rows + max(map(text.count, SEPARATORS)))
    text = f"{text.replace(END, '')}\n{END}"
    return [Reading(partial(_parsed, path, text, each), each) for each in SEPARATORS]


def check_cells(table: object, cells: int) -> None:
    limits.check_limit(table, "cells", cells, limits.TABLE_CELLS, _SHRINK)


def tidy(cell: str) -> str:
    """`="007"` is how an export keeps a spreadsheet from reading an id as a number."""
    cell = cell.strip() if cell.isascii() else unicodedata.normalize("NFC", cell).strip()
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell


def _parsed(path: Path, text: str, separator: str) -> Iterator[list[str]]:
    number = 0
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for row in rows:
            number += 1
            if row != [END]:
                yield row
    except csv.Error:
        raise BenchError(
            f"{path}, row {number + 1}: a cell has over {csv.field_size_limit():,} characters. "
            "Look for a quote that is not closed."
        ) from None
