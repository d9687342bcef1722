"""Users' tables, as text, with the row numbers that their spreadsheet shows."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bench.cohort.table_cells import END, Reading, check_cells, readings, tidy
from bench.cohort.table_margins import is_rule, is_units, summaries
from bench.cohort.workbooks import Cells
from bench.compute.progress import say
from bench.spec.errors import BenchError, SettingsError, suggestion
from bench.spec.phrases import first_few, quoted, rows_named
from bench.spec.text import fold

OPTION_ADVICE = " Add it, or name its column with `--column {name}=HEADER`."
COHORT_ADVICE = f"{OPTION_ADVICE[:-1]} (cohort.columns in params.yaml)."


class Table(NamedTuple):
    name: str
    header: list[str]
    rows: dict[int, list[str]]  # by row number, without the empty ones
    problems: Sequence[str] = ()  # of the rows left out, if it was opened `partly`

    def place(self, title: str) -> int | None:
        places = [
            at for at, cell in enumerate(self.header) if header_key(cell) == header_key(title)
        ]
        if len(places) > 1:
            raise BenchError(f'{self.name}: two columns are headed "{title}". Rename one.')
        return places[0] if places else None

    def header_for(self, name: str) -> str:
        """`name`, or where no column has that, one such as `lesion_id` or `mpp (µm/px)`."""
        like = rf"(is[-.]?)?{name}[-.]?(s|ids?|no\.?|nr\.?|num|number|name|code|#)?([(\[].*[)\]])?"
        found = [cell for cell in self.header if re.fullmatch(like, header_key(cell))]
        if self.place(name) is not None or not found:
            return name
        if len(found) > 1:
            raise SettingsError(
                f"{self.name}: {quoted(found)} could each be the {name}. "
                f"Head one `{name}`, or name it with `--column {name}=HEADER`."
            )
        return found[0]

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


def open_table(path: Path, required: dict[str, str], advice: str, partly: bool = False) -> Table:
    """`advice` follows the message about a missing column, whose name it gets as `{name}`."""
    if table := find_table(path, set(map(header_key, required.values())).issubset, partly=partly):
        return table
    raise _no_header(path, [row for way in readings(path) for row in way.top()], required, advice)


@contextmanager
def checking(table: Table) -> Iterator[Table]:
    """For a table opened `partly`: its broken rows are raised with what the caller finds."""
    if not table.rows:
        raise BenchError(*table.problems or [f"{table.name}: there are no rows below the header."])
    try:
        yield table
    except BenchError as error:
        raise type(error).listing([*table.problems, *error.problems]) from None
    if table.problems:
        raise BenchError.listing(table.problems)


def grids(path: Path) -> list[Cells]:
    """The cells under each separator, or of each sheet, for a file that may have no header."""
    return [[list(map(tidy, row)) for row in reading.rows()] for reading in readings(path)]


def header_key(text: str) -> str:
    return re.sub(r"[ _]", "", fold(tidy(text)))


def find_table(
    path: Path,
    is_header: Callable[[set[str]], bool],
    is_meant: Callable[[Cells], bool] = bool,
    partly: bool = False,
) -> Table | None:
    """The header is the first row whose keys pass, which also settles the separator or the sheet.

    `is_meant` tells apart sheets that both pass. DuckDB's sniffer is not used because it hides
    the rows that it skips, and messages must name the right row.
    """
    found = []
    for way in readings(path):
        headers = (set(map(header_key, row)) for row in way.top())
        at = next((at for at, header in enumerate(headers) if is_header(header)), None)
        if at is not None:
            found.append((way, at))
            if way.separator:
                break
    if len(found) > 1:
        found = [each for each in found if is_meant(list(each[0].rows()))] or found
    if len(found) > 1:
        raise BenchError(
            f"{path}: the sheets {', '.join(way.sheet for way, _ in found)} each hold such "
            "a table. Merge them into one, or hide those that are not meant."
        )
    table = _without_summaries(_rows_below(path.name, *found[0])) if found else None
    if table and table.problems and not partly:
        raise BenchError.listing(table.problems)
    return table


def _rows_below(table: str, reading: Reading, header_at: int) -> Table:
    header, *below = islice(reading.rows(), header_at, None)
    header, separator = list(map(tidy, header)), reading.separator
    check_cells(table, len(header) * len(below))
    rows: dict[int, list[str]] = {}
    keys, problems = list(map(header_key, header)), []
    for number, raw in enumerate(below, header_at + 2):
        row = list(map(tidy, raw)) + [""] * (len(header) - len(raw))
        if separator and any(_swallowed_rows(cell, separator, len(header)) for cell in raw):
            problems.append(
                f"{table}, row {number}: a quote is not closed, so a cell runs on into the "
                "rows below. Close or remove it, or take the line break out of the cell."
            )
        elif len(row) > len(header) and (any(row[len(header) :]) or _cut_decimal(row, separator)):
            problems.append(
                f"{table}, row {number}: there are more cells than headers. "
                f'Put "quotes" around a value that contains {separator!r}, or add a header.'
            )
        # Files that were joined end to end repeat their header.
        elif row[len(header) - 1] == header[-1] and _repeats(row, keys):
            continue
        elif not is_rule(row) and (rows or not is_units(row)):
            rows[number] = row[: len(header)]
    return Table(table, header, rows, problems)


def _cut_decimal(row: list[str], separator: str) -> bool:
    """An unquoted `0,85` may push only an empty cell past the last header."""
    line = ",".join(row)
    return separator == "," and bool(re.search(r",0,\d+,", line)) and not re.search(r"\d\.\d", line)


def _repeats(row: list[str], keys: list[str]) -> bool:
    return all(header_key(cell) == key for cell, key in zip(row, keys, strict=False))


def _without_summaries(table: Table) -> Table:
    found = summaries(table.rows)
    if certain := [number for number in found if found[number]]:
        say(f"{table.name}, {rows_named(certain)}: passed over, as a summary of the other rows.")
    doubts = [
        f"{table.name}, row {number}: this may be a summary of the rows above. "
        "Remove it or, if it is data, add a word to its first cell."
        for number in found
        if not found[number]
    ]
    rows = {number: row for number, row in table.rows.items() if number not in found}
    return table._replace(rows=rows, problems=[*table.problems, *doubts])


def _swallowed_rows(cell: str, separator: str, width: int) -> bool:
    """A note may hold line breaks, but not together with a whole row's separators."""
    if "\n" not in cell and "\r" not in cell:
        return False
    return cell.endswith(END) or cell.count(separator) >= width - 1


def _no_header(path: Path, tops: Cells, required: dict[str, str], advice: str) -> BenchError:
    wanted = set(map(header_key, required.values()))

    def likeness(row: list[str]) -> tuple[int, int]:
        return len(wanted & set(map(header_key, row))), sum(map(bool, row))

    header = [cell.strip()[:100] for cell in max(tops, key=likeness, default=[]) if cell.strip()]
    if not header:
        return SettingsError(f"{path}: the table is empty.")
    return SettingsError.listing(
        [
            f'{path}: there is no column "{title}" among {first_few(header, 40)}.'
            f"{suggestion(title, header)}{advice.format(name=name)}"
            for name, title in required.items()
            if header_key(title) not in map(header_key, header)
        ]
    )
