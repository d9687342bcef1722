"""Rows below a header that hold no data: units, rules, and a spreadsheet's totals."""

import re
import statistics
from collections import Counter
from collections.abc import Callable
from decimal import Decimal

from bench.spec.decimals import read_decimals
from bench.spec.text import fold

_RULE = re.compile(r":?[-\u2013\u2014=_]*:?")
_UNIT = re.compile(r"-*|%|[(\[]\D*[)\]]|[uμ]m(/px|/pixel)?|mm|m?s|sec(onds)?|min|years|cells")
_TOTAL = re.compile(r"(?:grand\s|sub[-\s]?|(?P<group>.+)\s)?totals?:?|summe|gesamt", re.IGNORECASE)
_STATISTIC = re.compile(
    r"(sum|mean|average|avg|median|sd|std|stdev|min|max|count|overall)[.:]?", re.IGNORECASE
)
Reckoning = Callable[[list[Decimal]], Decimal]
# These words name poolings too.
_RECKONINGS: dict[str, Reckoning] = {
    **dict.fromkeys(("mean", "average", "avg"), statistics.mean),
    **{"median": statistics.median, "min": min, "max": max, "sum": lambda each: Decimal(sum(each))},
}


def is_rule(row: list[str]) -> bool:
    return all(map(_RULE.fullmatch, row))


def is_units(row: list[str]) -> bool:
    return all(_UNIT.fullmatch(fold(cell)) for cell in row)


def summaries(rows: dict[int, list[str]]) -> dict[int, bool]:
    """The rows that look like a summary of the others, and whether each certainly is one.

    Such a row has a word that no other row has in that column, and beside it only numbers.
    A statistic must also be at the foot.
    """
    totals = [number for number, row in rows.items() if _TOTAL.fullmatch(_first(row))]
    foot = []
    for number in reversed(rows):
        if _STATISTIC.fullmatch(word := _first(rows[number])):
            foot.append(number)
        elif not _TOTAL.fullmatch(word):
            break
    if not totals and not foot:
        return {}
    width = range(len(next(iter(rows.values()))))
    words = Counter((at, row[at]) for row in rows.values() for at in [row.index(_first(row))])
    found = [number for number in (*totals, *foot) if _has_the_form(rows[number], words)]
    data = [rows[number] for number in rows.keys() - set(found)]
    full = [at for at in width if all(row[at] for row in data)]
    return {n: _is_certain(rows[n], data, full) for n in sorted(found)} if data else {}


def _is_certain(row: list[str], data: list[list[str]], full: list[int]) -> bool:
    """A `Total` may be a kind of resection, and a `max` a pooling that has no `k`."""
    word, gap = fold(_first(row)).rstrip(".:"), any(not row[at] for at in full)
    if total := _TOTAL.fullmatch(word):
        return gap or bool(total["group"]) or _agrees(row, data, _RECKONINGS["sum"])
    return gap and (word not in _RECKONINGS or _agrees(row, data, _RECKONINGS[word]))


def _agrees(row: list[str], data: list[list[str]], reckon: Reckoning) -> bool:
    """Whether each of its numbers, as rounded, follows from its column or counts the rows."""
    for at, cell in enumerate(row):
        own, *cells = (each[at].removesuffix("%") for each in (row, *data))
        meanings = read_decimals([own, *cells])
        if not meanings[own] or cell == str(len(data)):
            continue
        shown, values = min(meanings[own]), [min(meanings[c]) for c in cells if meanings[c]]
        step = 10.0 ** int(shown.as_tuple().exponent)
        if values and abs(reckon(values) - shown) > step / 2 + 1e-9:
            return False
    return True


def _first(row: list[str]) -> str:
    return row[0] or next(filter(None, row))


def _has_the_form(row: list[str], words: Counter[tuple[int, str]]) -> bool:
    word, *others = filter(None, row)
    numbers = read_decimals(cell.removesuffix("%") for cell in others if not _RULE.fullmatch(cell))
    # A spreadsheet heads the subtotal of a group "resnet50 Total".
    at, group = row.index(word), (total := _TOTAL.fullmatch(word)) and total["group"]
    return words[at, word] == 1 and all(numbers.values()) and (not group or (at, group) in words)
