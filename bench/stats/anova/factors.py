"""Columns of text as categories."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from bench.spec.decimals import read_decimals
from bench.spec.text import fold
from bench.stats.arrays import Integers


class Factor(NamedTuple):
    """`codes` gives each row's place in `levels`. `merged` lists spellings read as one level."""

    name: str
    levels: list[str]
    codes: Integers
    merged: list[list[str]]


def categorise(name: str, cells: Sequence[str]) -> Factor:
    """Numbers come first, by value, then text. A level goes by its commonest spelling."""
    tidy = [" ".join(cell.split()) for cell in cells]
    counts, numbers = Counter(tidy), read_decimals(tidy)
    spellings: dict[Decimal | str, list[str]] = {}
    for cell in sorted(counts, key=lambda cell: (-counts[cell], len(cell), cell)):
        key = min(numbers[cell]) if len(numbers[cell]) == 1 else fold(cell)
        spellings.setdefault(key, []).append(cell)
    groups = [spellings[key] for key in sorted(spellings, key=_order)]
    code = {cell: at for at, group in enumerate(groups) for cell in group}
    return Factor(
        name,
        [group[0] for group in groups],
        np.array([code[cell] for cell in tidy], dtype=np.int64),
        [group for group in groups if len(group) > 1],
    )


def in_order(levels: Collection[str]) -> list[str]:
    """As `categorise` orders them, but with none merged."""
    listed = sorted(levels)
    return [listed[at] for at in np.argsort(categorise("", listed).codes, kind="stable")]


def _order(key: Decimal | str) -> tuple[bool, Decimal | str, str]:
    if isinstance(key, Decimal):
        return False, key, ""
    # Padding puts resnet50 before resnet101.
    return True, re.sub(r"\d+", lambda digits: digits[0].zfill(20), key), key
