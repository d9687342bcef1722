"""The `selector` procedure: Algorithm 1 of the p53 study. It sees inner scores and nothing else."""

from collections.abc import Sequence
from typing import NamedTuple

MARGIN = 0.01
VIEW_ORDER = ("whole", "tiles", "whole+tiles")


class Complexity(NamedTuple):
    """Simpler sorts first."""

    view: int
    learned_pooling: bool
    width: int


class Contender(NamedTuple):
    score: float
    macro_f1: float
    complexity: Complexity
    name: str
    version: int = 1


def select(contenders: Sequence[Contender]) -> int:
    """The index of one outer fold's choice."""
    floor = max(contender.score for contender in contenders) - MARGIN - 1e-12
    close = [(-c.macro_f1, *c[2:], at) for at, c in enumerate(contenders) if c.score >= floor]
    return min(close)[-1]
