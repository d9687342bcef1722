"""Users' tables, as text, with the row numbers that their spreadsheet shows."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bench.spec.errors import BenchError, SettingsError, suggestion
from bench.spec.text import fold, read_text

SEPARATORS = ",;\t|"
ROWS_ABOVE_HEADER = 50
OPTION_ADVICE = " Add it, or name its column with `--column {name}=HEADER`."
COHORT_ADVICE = f"{OPTION_ADVICE[:-1]} (cohort.columns in params.yaml)."

# Added below a text table. A quote that is never closed swallows it.
_END = "\0"

Cells = list[list[str]]


class _Reading(NamedTuple):
    cells: Cells
    separator: str = ""
    sheet: str = ""


class Table(NamedTuple):
    name: str
    header: list[str]
    rows: dict[int, list[str]]  # by row number, without the empty ones

    def place(self, title: str) -> int | None:
        places = [
            at for at, cell in enumerate(self.header) if header_key(cell) == header_key(title)
        ]
        if len(places) > 1:
            raise BenchError(f'{self.name}: two columns are headed "{title}". Rename one.')
        return places[0] if places else None

    def column(self, place: int) -> dict[int, str]:
        return {number: row[place] for number, row in self.rows.items()}

    def named(self, columns: dict[str, str]) -> dict[int, dict[str, str]]:
        """Row number → {our name: cell}, without empty cells."""
        places = {n: at for n, title in columns.items() if (at := self.place(title)) is not None}
        return {
            number: {name: row[at] for name, at in places.items() if row[at]}
            for number, row in self.rows.items()
        }


def read_table(
    path: Path, columns: dict[str, str], required: Sequence[str], advice: str = COHORT_ADVICE
) -> dict[int, dict[str, str]]:
    """`columns` maps our names to the table's headers."""
    return open_table(path, {name: columns[name] for name in required}, advice).named(columns)


def open_table(path: Path, required: dict[str, str], advice: str) -> Table:
    """`advice` follows the message about a missing column, whose name it gets as `{name}`."""
    wanted = set(map(header_key, required.values()))
    if table := find_table(path, wanted.issubset):
        return table
    tops = [row for cells in grids(path) for row in cells[:ROWS_ABOVE_HEADER]]
    raise _no_header(path, tops, required, advice)


def find_table(
    path: Path, is_header: Callable[[set[str]], bool], is_meant: Callable[[Cells], bool] = bool
) -> Table | None:
    """The header is the first row whose keys pass, which also settles the separator or the sheet.

    `is_meant` tells apart sheets that both pass. DuckDB's sniffer is not used because it hides
    the rows that it skips, and messages must name the right row.
    """
    found = []
    for reading in _readings(path):
        headers = (set(map(header_key, row)) for row in reading.cells[:ROWS_ABOVE_HEADER])
        at = next((at for at, header in enumerate(headers) if is_header(header)), None)
        if at is not None:
            found.append((reading, at))
            if reading.separator:
                break
    if len(found) > 1:
        found = [each for each in found if is_meant(each[0].cells)] or found
    if len(found) > 1:
        raise BenchError(
            f"{path}: the sheets {', '.join(reading.sheet for reading, _ in found)} each hold such "
            "a table. Merge them into one, or hide those that are not meant."
        )
    return _rows_below(path.name, *found[0]) if found else None


def grids(path: Path) -> list[Cells]:
    """The cells under each separator, or of each sheet, for a file that may have no header."""
    return [reading.cells for reading in _readings(path)]


def header_key(text: str) -> str:
    return re.sub(r"[ _]", "", fold(text))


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


def _rows_below(table: str, reading: _Reading, header_at: int) -> Table:
    header = [cell.strip() for cell in reading.cells[header_at]]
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
            rows[number] = row
    if problems:
        raise BenchError.listing(problems)
    return Table(table, header, rows)


def _swallowed_rows(cell: str, separator: str, width: int) -> bool:
    """A note may hold line breaks, but not together with a whole row's separators."""
    if not separator or not ("\n" in cell or "\r" in cell):
        return False
    return cell.endswith(_END) or cell.count(separator) >= width - 1


def _no_header(path: Path, tops: Cells, required: dict[str, str], advice: str) -> BenchError:
    wanted = set(map(header_key, required.values()))

    def likeness(row: list[str]) -> tuple[int, int]:
        return len(wanted & set(map(header_key, row))), sum(map(bool, row))

    header = [cell.strip() for cell in max(tops, key=likeness, default=[]) if cell.strip()]
    if not header:
        return SettingsError(f"{path}: the table is empty.")
    return SettingsError.listing(
        [
            f'{path}: there is no column "{title}" among {", ".join(header)}.'
            f"{suggestion(title, header)}{advice.format(name=name)}"
            for name, title in required.items()
            if header_key(title) not in map(header_key, header)
        ]
    )
