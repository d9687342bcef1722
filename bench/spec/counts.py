"""Counts and intervals of counts, as pathologists write them. Bounds are inclusive."""

import math
import re
from typing import NamedTuple

from bench.spec.text import plain_number

_NUMBER = r"(\d{1,9})(?:[.,]00?)?"


class Interval(NamedTuple):
    low: int
    high: float

    def overlap(self, other: "Interval") -> "Interval | None":
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Interval(low, high) if low <= high else None


def parse_interval(text: str) -> Interval | None:
    """Reads `35`, `20-30`, `150+`, `>80`, `>=81`, `<12` and `<=11`."""
    text = plain_number(text).replace("≥", ">=").replace("≤", "<=")
    if match := re.fullmatch(_NUMBER, text):
        return Interval(int(match[1]), int(match[1]))
    if match := re.fullmatch(rf"{_NUMBER}\s*(?:--?|~|(?i:to))\s*{_NUMBER}", text):
        low, high = int(match[1]), int(match[2])
        return Interval(low, high) if low <= high else None
    if match := re.fullmatch(rf"{_NUMBER}\s*\+", text):
        return Interval(int(match[1]), math.inf)
    if match := re.fullmatch(rf"([<>])(=?)\s*{_NUMBER}", text):
        bound, step = int(match[3]), 0 if match[2] else 1
        return Interval(bound + step, math.inf) if match[1] == ">" else Interval(0, bound - step)
    return None
