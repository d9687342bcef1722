"""Rows that the model fits badly, by three rules. All three look at the model's residuals."""

from typing import Any

import numpy as np
from scipy import stats

from bench.stats.arrays import Floats

STUDENTISED_LIMIT = 3.0
MAD_LIMIT = 3.5
# With one degree of freedom the design alone fixes the pattern of the residuals.
FEWEST_DEGREES = 2


def grubbs(residuals: Floats) -> tuple[int, float, float]:
    """The place of the most extreme value, its G, and the two-sided p."""
    n, distances = len(residuals), np.abs(stats.zscore(residuals, ddof=1))
    g = float(distances.max())
    room = (n - 1) ** 2 - n * g**2
    t = np.sqrt(n * (n - 2) * g**2 / room) if room > 0 else np.inf
    return int(distances.argmax()), g, min(1.0, float(2 * n * stats.t.sf(t, n - 2)))


def flag(residuals: Floats, leverage: Floats, df: int, alpha: float) -> dict[int, dict[str, Any]]:
    """Place → the scores of each flagged row."""
    if df < FEWEST_DEGREES:
        return {}
    studentised, mad = _studentised(residuals, leverage, df), _mad_scores(residuals)
    extreme, _, p = grubbs(residuals)
    rules = {
        "studentised": np.abs(studentised) > STUDENTISED_LIMIT,
        "mad": np.abs(mad) > MAD_LIMIT,
        "grubbs": (np.arange(len(residuals)) == extreme) & (p < alpha),
    }
    return {
        at: {
            "studentised": float(studentised[at]),
            "mad_score": None if np.isnan(mad[at]) else float(mad[at]),
            "grubbs_p": p if at == extreme else None,
            "flagged_by": [name for name, flagged in rules.items() if flagged[at]],
        }
        for at in np.flatnonzero(np.any(list(rules.values()), axis=0)).tolist()
    }


def _studentised(residuals: Floats, leverage: Floats, df: int) -> Floats:
    """Externally, in closed form: statsmodels refits the model once for each row."""
    others = np.maximum(residuals @ residuals - residuals**2 / (1 - leverage), 0) / (df - 1)
    with np.errstate(divide="ignore"):  # infinite where all the other rows fit exactly
        return residuals / np.sqrt(others * (1 - leverage))


def _mad_scores(residuals: Floats) -> Floats:
    """Undefined where most residuals are the same but for rounding."""
    spread = stats.median_abs_deviation(residuals, scale="normal")
    return (residuals - np.median(residuals)) / (
        spread if spread > 1e-9 * residuals.std() else np.nan
    )
