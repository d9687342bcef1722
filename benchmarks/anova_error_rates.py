"""How often the ANOVA finds effects that are absent, and effects that are planted."""

import itertools
from collections.abc import Iterator

import numpy as np

from bench.stats.anova.analysis import analyse
from bench.stats.anova.results import Analysis, Options

TABLES = 1000


def simulated(random: np.random.Generator, effect: float) -> Analysis:
    """3 × 2 × 4 cells of 3 to 7 rows. One level of `a` is `effect` standard deviations higher."""
    cells = np.array(list(itertools.product("pqr", "st", "uvwx")))
    rows = cells.repeat(random.integers(3, 8, len(cells)), axis=0)
    response = random.normal(size=len(rows)) + effect * (rows[:, 0] == "q")
    factors = dict(zip("abc", rows.T.tolist(), strict=True))
    return analyse(factors, response, Options("y"))


def error_rates() -> Iterator[str]:
    random = np.random.default_rng(0)
    for effect in (0, 0.5, 1):
        tables = [simulated(random, effect) for _ in range(TABLES)]
        raw = np.array([[row["p"] < 0.05 for row in table.anova[:3]] for table in tables])
        named = np.array([[verdict.matters for verdict in table.verdicts] for table in tables])
        yield (
            f"effect {effect}: p < 0.05 for a, b, c {raw.mean(0)}; "
            f"the sentence names them {named.mean(0)}, and any {named.any(1).mean()}"
        )
