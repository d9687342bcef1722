"""Whether the residuals are normal, equally spread and free of an outlier."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from bench.stats.anova.factors import Factor
from bench.stats.anova.outliers import FEWEST_DEGREES, grubbs
from bench.stats.anova.results import Rows
from bench.stats.arrays import Flags, Floats, Integers

MOST_FOR_SHAPIRO = 5000

# The statistic, p, and why either is undefined.
Outcome = tuple[float | None, float | None, str | None]


def check(residuals: Floats, free: Flags, factors: Sequence[Factor], df: int) -> Rows:
    """Only `free` rows count. Levene's test runs across cells, then across each factor's levels."""
    values = residuals[free]
    codes = np.column_stack([factor.codes[free] for factor in factors])
    cells: Integers = np.unique(codes, axis=0, return_inverse=True)[1].ravel()
    groupings = [("cells", cells)]
    if len(factors) > 1:
        groupings += [(factor.name, codes[:, at]) for at, factor in enumerate(factors)]
    tests = [("Shapiro-Wilk", "residuals"), *(("Levene", name) for name, _ in groupings)]
    tests.append(("Grubbs", "residuals"))
    outcomes: list[Outcome]
    if df < FEWEST_DEGREES:
        outcomes = [(None, None, "there is only one residual degree of freedom")] * len(tests)
    else:
        spreads = [_levene(values, groups) for _, groups in groupings]
        outcomes = [_shapiro(values), *spreads, (*grubbs(values)[1:], None)]
    return [
        {"test": test, "of": of, "statistic": statistic, "p": p, "reason": reason}
        for (test, of), (statistic, p, reason) in zip(tests, outcomes, strict=True)
    ]


def _shapiro(values: Floats) -> Outcome:
    if len(values) > MOST_FOR_SHAPIRO:
        return None, None, f"its p is unreliable above {MOST_FOR_SHAPIRO:,} rows; see the Q-Q plot"
    result = stats.shapiro(values / values.std())
    return float(result.statistic), float(result.pvalue), None


def _levene(values: Floats, codes: Integers) -> Outcome:
    """Centred on medians (Brown–Forsythe), which holds its level when scores are skewed."""
    groups = [values[codes == code] for code in np.unique(codes)]
    if len(groups) < 2:
        return None, None, "only one group has replicates"
    # Two values are always equally far from their median, which would make any spread look sure.
    if small := sum(len(group) < 3 for group in groups):
        return None, None, f"{small:,} of {len(groups):,} groups have fewer than 3 rows"
    if max(np.ptp(np.abs(group - np.median(group))) for group in groups) < 1e-9 * values.std():
        return None, None, "distances from the median do not vary within any group"
    result = stats.levene(*groups, center="median")
    return float(result.statistic), float(result.pvalue), None
