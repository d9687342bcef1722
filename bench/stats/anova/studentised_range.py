"""The studentised range for many values at once, tested against SciPy's.

SciPy integrates twice for each value, which takes minutes for the pairs of a large factor, and its
tail is 1 − cdf, so that small p-values are rounding noise.
"""

import functools

import numpy as np
from scipy import optimize, special, stats
from scipy.interpolate import CubicSpline

from bench.stats.arrays import Floats

# The range of normal values exceeds this with a probability below 1e-170.
WIDEST = 40.0


def survival(q: Floats, groups: int, df: int) -> Floats:
    """P(range / s > q), where s² is a variance estimate on `df` degrees of freedom."""
    scales, weights = _scales(df)
    widths = np.minimum(np.multiply.outer(q, scales), WIDEST)
    integral = np.exp(_log_range_tail(groups)(widths)) @ weights
    # One pair's p and Bonferroni's bound it, and take over in the far tail, beyond the grids.
    single = 2 * special.stdtr(df, -q / np.sqrt(2))
    return np.clip(integral, single, np.minimum(1, single * groups * (groups - 1) / 2))


@functools.cache
def critical(alpha: float, groups: int, df: int) -> float:
    beyond = 2 * stats.t.isf(alpha / groups**2, df)
    return optimize.brentq(lambda q: survival(np.array([q]), groups, df)[0] - alpha, 0, beyond)


@functools.cache
def _scales(df: int) -> tuple[Floats, Floats]:
    """The trapezoid rule in log s, where the density is smooth for every `df`."""
    squares = np.geomspace(stats.chi2.ppf(1e-15, df), stats.chi2.isf(1e-15, df), 1024)
    weights = stats.chi2.pdf(squares, df) * squares
    return np.sqrt(squares / df), weights / weights.sum()


@functools.cache
def _log_range_tail(groups: int) -> CubicSpline:
    """log P(range > w): the largest value is z, and not all the others lie within w of it."""
    widths, z = np.linspace(0, WIDEST, 2001), np.linspace(-9, 29, 381)
    below = special.ndtr(z)
    largest = stats.norm.pdf(z) * below ** (groups - 1)
    far = special.ndtr(z - widths[:, None]) / below
    some_far = -np.expm1(special.xlog1py(groups - 1, -far))
    return CubicSpline(widths, np.log(some_far @ largest / largest.sum()))
