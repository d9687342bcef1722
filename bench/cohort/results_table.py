"""A user's table of results: factors as text, and one response as numbers."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bench.cohort.tables import Table, checking, open_table
from bench.spec.decimals import has_decimal_commas, read_decimals
from bench.spec.errors import BenchError, SettingsError
from bench.spec.phrases import rows_named
from bench.spec.text import fold

_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")


class Results(NamedTuple):
    rows: list[int]
    factors: dict[str, list[str]]
    response: list[float]


def read_results(path: Path, response: str, factors: Sequence[str]) -> Results:
    """Every run is used or refused: those that failed are seldom a random few."""
    names = [response, *factors]
    folded = list(map(fold, names))
    if twice := [name for name in names if folded.count(fold(name)) > 1]:
        raise SettingsError(f'The column "{twice[0]}" is named twice. Give each column one role.')
    with checking(open_table(path, {name: name for name in names}, "", partly=True)) as table:
        return _results(table, response, factors)


def _results(table: Table, response: str, factors: Sequence[str]) -> Results:
    rows = table.named({name: name for name in (response, *factors)})
    problems = [
        f'{table.name}, {rows_named(empty)}: "{name}" is empty. Fill it in, or remove the row.'
        for name in (response, *factors)
        if (empty := [number for number, cells in rows.items() if name not in cells])
    ]
    problems += [
        f'{table.name}, {rows_named(wrong)}: "{name}" holds a formula\'s error. Correct it.'
        for name in factors
        if (wrong := [n for n in rows if _SPREADSHEET_ERROR.fullmatch(rows[n].get(name, ""))])
    ]
    scores = {number: cells[response] for number, cells in rows.items() if response in cells}
    commas = has_decimal_commas(cell for row in table.rows.values() for cell in row)
    values, faults = _numbers(scores, doubt_points=commas)
    problems += [
        f'{table.name}, {rows_named(wrong)}: "{response}" holds "{scores[wrong[0]]}", {fault}'
        for fault, wrong in faults.items()
    ]
    if problems:
        raise BenchError.listing(problems)
    columns = {name: [cells[name] for cells in rows.values()] for name in factors}
    if has_decimal_commas(scores.values()):
        columns = {name: _without_thousands(cells) for name, cells in columns.items()}
    return Results(list(rows), columns, values)


def _without_thousands(cells: list[str]) -> list[str]:
    """Beside scores with a decimal comma, the level `2.000` is not the level `2`."""
    meanings = read_decimals(cells, doubt_points=True)
    return [c.replace(".", "") if len(meanings[c]) > 1 else c for c in cells]


def _numbers(cells: dict[int, str], doubt_points: bool) -> tuple[list[float], dict[str, list[int]]]:
    """The values, and the rows that have each kind of fault."""
    meanings = read_decimals((cell.removesuffix("%") for cell in cells.values()), doubt_points)
    percentages = any(cell.endswith("%") and meanings[cell[:-1]] for cell in cells.values())
    values: list[float] = []
    faults: dict[str, list[int]] = {}
    for number, cell in cells.items():
        found = meanings[cell.removesuffix("%")]
        if not found:
            fault = "which is not a number. Correct it, or remove the row."
        elif len(found) > 1:
            fault = f"which may be {min(found)} or {max(found)}. Write it as one of these."
        elif percentages and not cell.endswith("%"):
            fault = "but other rows hold percentages. Write them all one way."
        else:
            values.append(float(min(found) / (100 if percentages else 1)))
            continue
        faults.setdefault(fault, []).append(number)
    return values, faults
