"""One factor's least-squares means, and their comparisons by Fisher's LSD and Tukey–Kramer."""

from typing import NamedTuple

import numpy as np
from scipy import special, stats
from statsmodels.regression.linear_model import RegressionResults

from bench.stats.anova import studentised_range
from bench.stats.anova.factors import Factor
from bench.stats.anova.letters import letters
from bench.stats.anova.results import Options, Rows
from bench.stats.arrays import Floats


class Marginal(NamedTuple):
    means: Rows
    comparisons: Rows
    best: str
    tied: tuple[str, ...]


def marginal(fit: RegressionResults, factor: Factor, weights: Floats, options: Options) -> Marginal:
    """`weights` turns the coefficients into the factor's means."""
    count, df = len(factor.levels), int(fit.df_resid)
    estimates, covariance = fit.t_test(weights), fit.cov_params(r_matrix=weights)
    a, b = np.triu_indices(count, 1)
    difference = estimates.effect[a] - estimates.effect[b]
    se = np.sqrt(covariance[a, a] + covariance[b, b] - 2 * covariance[a, b])
    t = np.abs(difference) / se
    tests = {
        "lsd": (2 * stats.t.sf(t, df), stats.t.isf(options.alpha / 2, df)),
        "tukey": (
            studentised_range.survival(t * np.sqrt(2), count, df),
            studentised_range.critical(options.alpha, count, df) / np.sqrt(2),
        ),
    }
    ranking = ranked(estimates.effect, options)
    pairs, groups, differ = {"difference": difference, "se": se}, {}, {}
    for name, (p, multiple) in tests.items():
        pairs[f"{name}_low"] = difference - multiple * se
        pairs[f"{name}_high"] = difference + multiple * se
        pairs[f"p_{name}"] = p
        differ[name] = np.zeros((count, count), bool)
        differ[name][a, b] = differ[name][b, a] = p < options.alpha
        groups[f"{name}_group"] = letters(differ[name], ranking)
    columns = _scaled(estimates.effect, estimates.sd, estimates.conf_int(options.alpha), options)
    sizes = np.bincount(factor.codes)
    means = [
        {"factor": factor.name, "level": level, "n": int(sizes[at])}
        | {name: float(values[at]) for name, values in columns.items()}
        | {name: values[at] for name, values in groups.items()}
        for at, level in enumerate(factor.levels)
    ]
    comparisons = [
        {"factor": factor.name, "a": factor.levels[a[at]], "b": factor.levels[b[at]]}
        | {name: float(values[at]) for name, values in pairs.items()}
        | {"scale": options.modelled}
        for at in range(len(a))
    ]
    best, *rest = ranking
    tied = tuple(factor.levels[at] for at in rest if not differ["tukey"][best, at])
    return Marginal(means, comparisons, factor.levels[best], tied)


def ranked(means: Floats, options: Options) -> list[int]:
    """Places, the best first."""
    return np.argsort(means if options.lower_is_better else -means, kind="stable").tolist()


def _scaled(mean: Floats, se: Floats, interval: Floats, options: Options) -> dict[str, Floats]:
    """In the response's own units. Under the logit, `se` comes from the delta method."""
    if not options.logit:
        return {"mean": mean, "se": se, "low": interval[:, 0], "high": interval[:, 1]}
    back, (low, high) = special.expit(mean), special.expit(interval.T)
    own = {"mean": back, "se": se * back * (1 - back), "low": low, "high": high}
    return own | {"logit_mean": mean, "logit_se": se}
