"""Users' tables, as text, with the row numbers that their spreadsheet shows."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bench.spec.errors import BenchError, SettingsError, suggestion
from bench.spec.text import fold, read_text

SEPARATORS = ",;\t|"
ROWS_ABOVE_HEADER = 50

# Added below a text table. A quote that is never closed swallows it.
_END = "\0"

Cells = list[list[str]]


class _Reading(NamedTuple):
    cells: Cells
    separator: str = ""
    sheet: str = ""


def read_table(
    path: Path, columns: dict[str, str], required: Sequence[str]
) -> dict[int, dict[str, str]]:
    """Row number → {our name: cell}, without empty rows or cells.

    `columns` maps our names to the table's headers. The header is the first row that has every
    required column, which also settles the separator or the sheet. DuckDB's sniffer is not used
    because it hides the rows that it skips, and messages must name the right row.
    """
    wanted = {_header_key(columns[name]) for name in required}
    readings, found = list(_readings(path)), []
    for reading in readings:
        headers = (set(map(_header_key, row)) for row in reading.cells[:ROWS_ABOVE_HEADER])
        at = next((at for at, header in enumerate(headers) if wanted <= header), None)
        if at is not None:
            found.append((reading, at))
    if not found:
        tops = [row for reading in readings for row in reading.cells[:ROWS_ABOVE_HEADER]]
        raise _no_header(path, tops, {name: columns[name] for name in required})
    if len(sheets := [reading.sheet for reading, _ in found if reading.sheet]) > 1:
        raise BenchError(
            f"{path}: the sheets {', '.join(sheets)} each hold such a table. "
            "Merge them into one, or hide those that are not meant."
        )
    return _rows_below(path.name, *found[0], columns)


def _readings(path: Path) -> Iterator[_Reading]:
    if not path.is_file():
        raise SettingsError(f"{path}: there is no such table. Correct the path.")
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
        yield from _sheets(path)
        return
    text = f"{read_text(path)}\n{_END}"
    for separator in SEPARATORS:
        lines = io.StringIO(text, newline="")
        try:
            cells = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise BenchError(f"{path}: {error}. Look for a quote that is not closed.") from None
        yield _Reading(cells[:-1] if cells[-1] == [_END] else cells, separator=separator)


def _sheets(path: Path) -> Iterator[_Reading]:
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.visible == "visible":
                rows = sheet.to_polars().fill_null("").iter_rows()
                yield _Reading([list(row) for row in rows], sheet=name)
    except fastexcel.FastExcelError as error:
        raise BenchError(f"{path}: cannot be read as a workbook ({error}).") from None


def _rows_below(
    table: str, reading: _Reading, header_at: int, columns: dict[str, str]
) -> dict[int, dict[str, str]]:
    header = [_header_key(cell) for cell in reading.cells[header_at]]
    places = {}
    for name, title in columns.items():
        if header.count(_header_key(title)) > 1:
            raise BenchError(f'{table}: two columns are headed "{title}". Rename one.')
        if _header_key(title) in header:
            places[name] = header.index(_header_key(title))
    rows, problems = {}, []
    for number, raw in enumerate(reading.cells[header_at + 1 :], header_at + 2):
        row = [cell.strip() for cell in raw] + [""] * (len(header) - len(raw))
        if any(_swallowed_rows(cell, reading.separator, len(header)) for cell in raw):
            problems.append(
                f"{table}, row {number}: a quote is not closed, so a cell runs on into the "
                "rows below. Close or remove it, or take the line break out of the cell."
            )
        elif reading.separator and any(row[len(header) :]):
            problems.append(
                f"{table}, row {number}: there are more cells than headers. "
                'Put "quotes" around a value that contains the separator.'
            )
        elif any(row):
            rows[number] = {name: row[at] for name, at in places.items() if row[at]}
    if problems:
        raise BenchError.listing(problems)
    return rows


def _swallowed_rows(cell: str, separator: str, width: int) -> bool:
    """A note may hold line breaks, but not together with a whole row's separators."""
    if not separator or not ("\n" in cell or "\r" in cell):
        return False
    return cell.endswith(_END) or cell.count(separator) >= width - 1


def _no_header(path: Path, tops: Cells, required: dict[str, str]) -> BenchError:
    wanted = set(map(_header_key, required.values()))

    def likeness(row: list[str]) -> tuple[int, int]:
        return len(wanted & set(map(_header_key, row))), sum(map(bool, row))

    header = [cell.strip() for cell in max(tops, key=likeness, default=[]) if cell.strip()]
    if not header:
        return SettingsError(f"{path}: the table is empty.")
    return SettingsError.listing(
        [
            f'{path}: there is no column "{title}" among {", ".join(header)}.'
            f"{suggestion(title, header)} Add it, or name its column with "
            f"`--column {name}=HEADER` (cohort.columns in params.yaml)."
            for name, title in required.items()
            if _header_key(title) not in map(_header_key, header)
        ]
    )


def _header_key(text: str) -> str:
    return re.sub(r"[ _]", "", fold(text))
