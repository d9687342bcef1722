"""A user's table of results: factors as text, and one response as numbers."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bench.cohort.tables import read_table
from bench.spec.decimals import read_decimals
from bench.spec.errors import BenchError, SettingsError
from bench.spec.phrases import rows_named
from bench.spec.text import fold


class Results(NamedTuple):
    rows: list[int]
    factors: dict[str, list[str]]
    response: list[float]


def read_results(path: Path, response: str, factors: Sequence[str]) -> Results:
    """Every row that is not blank is used or refused: runs that failed are seldom a random few."""
    names = [response, *factors]
    folded = list(map(fold, names))
    if twice := [name for name in names if folded.count(fold(name)) > 1]:
        raise SettingsError(f'The column "{twice[0]}" is named twice. Give each column one role.')
    table = read_table(path, {name: name for name in names}, names, advice="")
    if not table:
        raise BenchError(f"{path}: there are no rows below the header.")
    problems = [
        f'{path.name}, {rows_named(empty)}: "{name}" is empty. Fill it in, or remove the row.'
        for name in names
        if (empty := [number for number, cells in table.items() if name not in cells])
    ]
    values, faults = _numbers({n: row[response] for n, row in table.items() if response in row})
    problems += [
        f'{path.name}, {rows_named(rows)}: "{response}" holds "{table[rows[0]][response]}", {fault}'
        for fault, rows in faults.items()
    ]
    if problems:
        raise BenchError.listing(problems)
    columns = {name: [cells[name] for cells in table.values()] for name in factors}
    return Results(list(table), columns, values)


def _numbers(cells: dict[int, str]) -> tuple[list[float], dict[str, list[int]]]:
    """The values, and the rows that have each kind of fault."""
    meanings = read_decimals(cell.removesuffix("%") for cell in cells.values())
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
