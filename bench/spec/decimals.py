"""Numbers in users' tables, with a decimal point or a decimal comma."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal


def read_decimals(cells: Iterable[str]) -> dict[str, set[Decimal]]:
    """What each cell of one column can mean: no number, one, or two if it is ambiguous.

    `1,234` is settled by the cells that show the column's decimal mark. Where none does, it
    stays ambiguous, while `1.234` is read as programs write it.
    """
    readings = {cell: _by_mark(cell) for cell in set(cells)}
    shown = {mark for found in readings.values() if len(found) == 1 for mark in found}

    def meanings(cell: str, found: dict[str, Decimal]) -> set[Decimal]:
        marks = shown or ({"."} if "." in cell else {".", ","})
        return {value for mark, value in found.items() if mark in marks or len(found) == 1}

    return {cell: meanings(cell, found) for cell, found in readings.items()}


def _by_mark(cell: str) -> dict[str, Decimal]:
    # NFKC would turn 10² into 102, so only spaces and full-width forms are normalised.
    text = re.sub(r"[\s\uff01-\uff5e]", lambda m: unicodedata.normalize("NFKC", m[0]), cell)
    text, found = text.strip().replace("−", "-"), {}
    for mark, other in (".,", ",."):
        separator = f"[{other} '\u2019]"
        whole = rf"\d+|[1-9]\d{{0,2}}(?:{separator}\d{{3}})+"
        if re.fullmatch(
            rf"[+-]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d{{1,3}})?", text
        ):
            found[mark] = Decimal(re.sub(separator, "", text).replace(",", "."))
    return found
