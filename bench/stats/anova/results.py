"""What an analysis takes and gives. Importing this loads neither SciPy nor statsmodels."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from bench.stats.anova.factors import Factor
from bench.stats.arrays import Floats

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Options:
    """`response` is a name. `block` is one of the factors, to be fitted but never concluded on."""

    response: str
    interactions: bool = False
    logit: bool = False
    lower_is_better: bool = False
    drop_outliers: bool = False
    block: str | None = None
    level: float = 0.95

    @property
    def alpha(self) -> float:
        return 1 - self.level

    @property
    def modelled(self) -> str:
        return f"logit({self.response})" if self.logit else self.response


class Verdict(NamedTuple):
    """`tied` holds the levels that cannot be told from the best.

    With a `partner` it is about their interaction, and `best` names a pair of levels.
    """

    factor: str
    matters: bool
    best: str
    tied: tuple[str, ...] = ()
    partner: str | None = None


@dataclass(frozen=True)
class Analysis:
    """`factors` leaves out the block. `fitted` and `residuals` are on the modelled scale."""

    options: Options
    anova: Rows
    means: Rows
    comparisons: Rows
    assumptions: Rows
    outliers: Rows
    verdicts: list[Verdict]
    factors: list[Factor]
    rows: list[int]
    response: Floats
    fitted: Floats
    residuals: Floats
    without_outliers: "Analysis | None" = None
