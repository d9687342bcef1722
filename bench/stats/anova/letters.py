"""Homogeneous groups, as compact letters."""

from collections.abc import Sequence
from string import ascii_lowercase

import numpy as np

from bench.stats.arrays import Flags


def letters(differ: Flags, ranking: Sequence[int]) -> list[str]:
    """Two levels share a letter exactly when they do not differ. The first ranked has `a`.

    Each group is split until it holds no pair that differs. Runs of neighbours in the ranking
    would not do: with unequal errors, a level can differ from a near one and not from a far one.
    """
    groups = {frozenset(ranking)}
    for level in ranking:
        others = frozenset(np.flatnonzero(differ[level]).tolist())
        mixed = {group for group in groups if level in group and group & others}
        parts = {part for group in mixed for part in (group - {level}, group - others)}
        groups = (groups - mixed) | parts
        groups -= {part for part in parts if any(part < group for group in groups)}
    place = {level: at for at, level in enumerate(ranking)}
    ordered = sorted(groups, key=lambda group: sorted(place[level] for level in group))
    return [
        "".join(_letter(at) for at, group in enumerate(ordered) if level in group)
        for level in range(len(ranking))
    ]


def _letter(number: int) -> str:
    """a to z, then a2 to z2, and so on."""
    lap, at = divmod(number, len(ascii_lowercase))
    return ascii_lowercase[at] + (str(lap + 1) if lap else "")
