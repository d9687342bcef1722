"""Rows below a header that hold no data: units, rules, and a spreadsheet's totals."""

import re
from collections import Counter

from bench.spec.decimals import read_decimals
from bench.spec.text import fold

_RULE = re.compile(r":?[-\u2013\u2014=_]*:?")
_UNIT = re.compile(r"-*|%|[(\[]\D*[)\]]|[uμ]m(/px|/pixel)?|mm|m?s|sec(onds)?|min|years|cells")
_TOTAL = re.compile(r"(?:grand\s|sub[-\s]?|(?P<group>.+)\s)?totals?:?|summe|gesamt", re.IGNORECASE)
_STATISTIC = re.compile(
    r"(sum|mean|average|avg|median|sd|std|stdev|min|max|count|overall)[.:]?", re.IGNORECASE
)


def is_rule(row: list[str]) -> bool:
    return all(map(_RULE.fullmatch, row))


def is_units(row: list[str]) -> bool:
    return all(_UNIT.fullmatch(fold(cell)) for cell in row)


def summaries(rows: dict[int, list[str]]) -> dict[int, bool]:
    """The rows that look like a summary of the others, and whether each certainly is one.

    Such a row has a word that no other row has in that column, and beside it only numbers.
    A statistic must also be at the foot, and leave a gap: `mean` and `max` name poolings too.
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
    certain = {*totals, *(n for n in found if any(not rows[n][at] for at in full))}
    return {number: number in certain for number in sorted(found)} if data else {}


def _first(row: list[str]) -> str:
    return row[0] or next(filter(None, row))


def _has_the_form(row: list[str], words: Counter[tuple[int, str]]) -> bool:
    word, *others = filter(None, row)
    numbers = read_decimals(cell.removesuffix("%") for cell in others if not _RULE.fullmatch(cell))
    # A spreadsheet heads the subtotal of a group "resnet50 Total".
    at, group = row.index(word), (total := _TOTAL.fullmatch(word)) and total["group"]
    return words[at, word] == 1 and all(numbers.values()) and (not group or (at, group) in words)
