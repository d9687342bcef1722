"""Numbers in users' files, with a decimal point or a decimal comma."""

import re
from collections.abc import Iterable
from decimal import Decimal

from bench.spec.text import plain_number


def read_decimals(cells: Iterable[str], doubt_points: bool = False) -> dict[str, set[Decimal]]:
    """What each cell of one column can mean: no number, one, or two if it is ambiguous.

    `1,234` is settled by the cells that show the column's decimal mark. Where none does, it
    stays ambiguous, while `1.234` is read as programs write it, unless `doubt_points`.
    """
    readings = {cell: _by_mark(cell) for cell in set(cells)}
    shown = {mark for found in readings.values() if len(found) == 1 for mark in found}

    def meanings(cell: str, found: dict[str, Decimal]) -> set[Decimal]:
        marks = shown or ({"."} if "." in cell and not doubt_points else {".", ","})
        return {value for mark, value in found.items() if mark in marks or len(found) == 1}

    return {cell: meanings(cell, found) for cell, found in readings.items()}


def has_decimal_commas(cells: Iterable[str]) -> bool:
    return any(set(_by_mark(cell)) == {","} for cell in set(cells) if "," in cell)


def _by_mark(cell: str) -> dict[str, Decimal]:
    text, found = plain_number(cell), {}
    for mark, other in (".,", ",."):
        separator = f"[{other} ']"
        whole = rf"\d+|[1-9]\d{{0,2}}(?:{separator}\d{{3}})+"
        if re.fullmatch(
            rf"[+-]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d{{1,3}})?", text
        ):
            found[mark] = Decimal(re.sub(separator, "", text).replace(",", "."))
    return found
