"""A user's table of predictions. Every row is used or refused."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from bench.cohort.labels import class_named, not_a_class
from bench.cohort.manifest import patient_fault
from bench.cohort.relations import patient_key
from bench.cohort.tables import OPTION_ADVICE, Table, checking, open_table
from bench.spec.errors import BenchError, SettingsError
from bench.spec.phrases import rows_named
from bench.spec.text import fold, plain_number, whole_number
from bench.stats.arrays import Flags, Floats, Integers

REQUIRED = ("patient", "label", "predicted")
SUM_TOLERANCE = 0.005  # a softmax in bfloat16 is this far out
MOST_FAULTS = 20

Faults = dict[str, list[int]]  # what is wrong, and in which rows


class PredictionTable(NamedTuple):
    patients: Integers  # numbered from 0, as are the repeats
    repeats: Integers
    labels: Integers
    predicted: Integers
    probabilities: Floats | None


def column_names(classes: list[str]) -> list[str]:
    return [*REQUIRED, "repeat", *(f"p_{name}" for name in classes)]


def read_predictions(path: Path, classes: list[str], headers: dict[str, str]) -> PredictionTable:
    required = {name: name for name in REQUIRED} | headers
    with checking(open_table(path, required, OPTION_ADVICE, partly=True)) as table:
        repeat = headers.get("repeat") or table.header_for("repeat")
        return _predictions(table, classes, headers | {"repeat": repeat})


def _predictions(table: Table, classes: list[str], headers: dict[str, str]) -> PredictionTable:
    places = {name: table.place(headers.get(name, name)) for name in column_names(classes)}
    cells = {name: table.column(at) for name, at in places.items() if at is not None}
    faults: Faults = {}
    patients = _patients(cells["patient"], faults)
    labels, predicted = _classes({name: cells[name] for name in REQUIRED[1:]}, classes, faults)
    repeats = [
        whole_number(fold(cell))
        for cell in cells.get("repeat", dict.fromkeys(table.rows, "0")).values()
    ]
    if empty := [number for number, cell in cells.get("repeat", {}).items() if not cell]:
        faults["the repeat is empty. Fill it in."] = empty
    chances = _probabilities(table, _probability_places(table, places, classes), faults)
    if faults:
        problems = [f"{table.name}, {rows_named(rows)}: {fault}" for fault, rows in faults.items()]
        rest = [f"... and {len(problems) - MOST_FAULTS:,} more."] * (len(problems) > MOST_FAULTS)
        raise BenchError.listing(problems[:MOST_FAULTS] + rest)
    return PredictionTable(
        patients, np.unique(repeats, return_inverse=True)[1], labels, predicted, chances
    )


def _patients(cells: dict[int, str], faults: Faults) -> Integers:
    """In the order that a workspace gives them, so that both draw the same replicates."""
    first: dict[str, str] = {}
    names = {
        cell: first.setdefault(patient_key(cell), cell) for cell in sorted(set(cells.values()))
    }
    wrong = {cell: fault for cell in names if (fault := patient_fault(cell))}
    for number, cell in cells.items():
        if cell in wrong:
            faults.setdefault(wrong[cell], []).append(number)
    return np.unique([names[cell] for cell in cells.values()], return_inverse=True)[1]


def _classes(
    columns: dict[str, dict[int, str]], classes: list[str], faults: Faults
) -> list[Integers]:
    """A column of whole numbers holds indices if no class is a number, and 0 shows the base."""
    by_name = {whole_number(fold(name)): k for k, name in enumerate(classes)}
    keys = {
        name: {cell: whole_number(fold(cell)) for cell in set(cells.values())}
        for name, cells in columns.items()
    }
    numbered = [name for name in keys if not by_name.keys() & keys[name].values()]
    indices = not _has_numbers(classes) and any("0" in keys[name].values() for name in numbered)
    found = []
    for name, cells in columns.items():
        as_indices = indices and name in numbered
        index = {str(k): k for k in range(len(classes))} if as_indices else by_name
        codes = {cell: class_named(cell, index) for cell in keys[name]}
        wrong = {
            cell: f"{name} {not_a_class(cell, list(index) if as_indices else classes)}"
            + " Numbers are read as indices only in a column of them that counts from 0."
            * (cell.isdigit() and not as_indices and not _has_numbers(classes))
            for cell, code in codes.items()
            if code is None
        }
        for number, cell in cells.items():
            if cell in wrong:
                faults.setdefault(wrong[cell], []).append(number)
        found.append(np.array([codes[cell] for cell in cells.values()]))
    return found


def _probability_places(
    table: Table, named: dict[str, int | None], classes: list[str]
) -> list[int]:
    places = [named[f"p_{name}"] for name in classes]
    if set(places) == {None} and not _has_numbers(classes) and table.place("p_0") is not None:
        places = [table.place(f"p_{k}") for k in range(len(classes))]
    missing = [f"p_{name}" for name, at in zip(classes, places, strict=True) if at is None]
    if 0 < len(missing) < len(classes):
        raise SettingsError(
            f"{table.name}: there are probabilities, but no column {', '.join(missing)}."
            + OPTION_ADVICE.format(name=missing[0])
        )
    return [at for at in places if at is not None]


def _probabilities(table: Table, places: list[int], faults: Faults) -> Floats | None:
    """As given: dividing rounded ones by their sum would break the ties between them."""
    if not places:
        return None
    numbers, columns = np.array(list(table.rows)), []
    for at in places:
        # No probability has thousands, so a comma is a decimal mark.
        cells = [c if c.isascii() else plain_number(c) for c in table.column(at).values()]
        text = pl.Series(cells).str.replace(",", ".", literal=True)
        bare = text.str.strip_suffix("%").str.strip_chars().cast(pl.Float64, strict=False)
        columns.append(bare.to_numpy() / np.where(text.str.ends_with("%"), 100, 1))
    chances = np.column_stack(columns)
    valid: Flags = (chances >= 0) & (chances <= 1 + 1e-6)
    for at, sound in zip(places, valid.T, strict=True):
        if not sound.all():
            rows = numbers[~sound].tolist()
            fault = f'{table.header[at]} "{table.rows[rows[0]][at]}" is not a number from 0 to 1.'
            faults[fault] = rows
    rounding = [
        len(places) * 0.5 * 10.0**-decimals
        for decimals in (2, 3)
        if np.allclose(chances[valid], chances[valid].round(decimals), rtol=0, atol=1e-9)
    ]
    sums = chances.sum(1)
    off = valid.all(1) & (np.abs(sums - 1) > max([SUM_TOLERANCE, *rounding]) + 1e-9)
    if off.any():
        fault = (
            f"the probabilities do not sum to 1 (row {numbers[off][0]}: {sums[off][0]:.4g}). "
            "Give one for each class, as from a softmax."
        )
        faults[fault] = numbers[off].tolist()
    return chances


def _has_numbers(classes: list[str]) -> bool:
    return any(whole_number(name).isdigit() for name in classes)
