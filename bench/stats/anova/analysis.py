"""From columns in memory to a whole analysis."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special
from statsmodels.regression.linear_model import OLS, RegressionResults

from bench.spec.errors import BenchError, SettingsError
from bench.spec.phrases import quoted, rows_named
from bench.stats.anova import assumptions, outliers
from bench.stats.anova.design import Design, checked_design
from bench.stats.anova.factors import categorise
from bench.stats.anova.means import marginal, ranked
from bench.stats.anova.results import Analysis, Options, Rows, Verdict
from bench.stats.anova.table import type_three
from bench.stats.arrays import Floats

# Beyond this, sums of squares overflow.
LARGEST = 1e100


def analyse(
    factors: Mapping[str, Sequence[str]],
    response: Floats | Sequence[float],
    options: Options,
    rows: Sequence[int] | None = None,
) -> Analysis:
    """`rows` numbers the runs in messages and among the outliers; by default from 1."""
    if not 0.5 <= options.level < 1:
        raise SettingsError(f"The level is {options.level:g}. Give one from 0.5 to under 1.")
    values = np.asarray(response, np.float64)
    numbers = list(range(1, len(values) + 1) if rows is None else rows)
    whole = _analyse(factors, values, options, numbers)
    if not options.drop_outliers:
        return whole
    dropped = [outlier["row"] for outlier in whole.outliers]
    keep = ~np.isin(numbers, dropped)
    kept = {name: list(itertools.compress(cells, keep)) for name, cells in factors.items()}
    try:
        rest = _analyse(kept, values[keep], options, list(itertools.compress(numbers, keep)))
    except BenchError as error:
        raise BenchError(
            f"The outliers ({rows_named(dropped)}) cannot be dropped, so keep them. "
            f"Without them: {error}"
        ) from None
    return dataclasses.replace(whole, without_outliers=rest)


def _analyse(
    columns: Mapping[str, Sequence[str]], response: Floats, options: Options, rows: list[int]
) -> Analysis:
    modelled = _modelled(response, options, rows)
    named = {name: categorise(name, cells) for name, cells in columns.items()}
    block = None if options.block is None else named.pop(options.block)
    factors = list(named.values())
    design = checked_design(factors, block, options.interactions)
    fit = OLS(modelled, design.matrix(), hasconst=True).fit()
    if np.sqrt(fit.mse_resid) <= 1e-12 * np.abs(modelled).max():
        raise BenchError(
            f'"{options.response}" has no residual variance: {quoted(columns)} fix it exactly, so '
            "there is no noise to test against. Add replicates that differ, as by their seed."
        )
    table = type_three(fit, design, tested=len(design.terms) - bool(block))
    matters = [row["p_holm"] < options.alpha for row in table if row["p_holm"] is not None]
    margins = [marginal(fit, factor, design.marginal((factor,)), options) for factor in factors]
    verdicts = [
        Verdict(factor.name, matters[at], margin.best, margin.tied)
        for at, (factor, margin) in enumerate(zip(factors, margins, strict=True))
    ]
    df, leverage = int(fit.df_resid), fit.get_influence().hat_matrix_diag
    # A row that alone fixes a coefficient has a residual of 0, whatever its value.
    free = leverage < 1 - 1e-9
    flagged = outliers.flag(fit.resid[free], leverage[free], df, options.alpha)
    expected = special.expit(fit.fittedvalues) if options.logit else fit.fittedvalues
    odd: Rows = [
        {
            "row": rows[at],
            "levels": {factor.name: factor.levels[factor.codes[at]] for factor in factors},
            "value": float(response[at]),
            "fitted": float(expected[at]),
        }
        | scores
        for at, scores in zip(np.flatnonzero(free)[list(flagged)], flagged.values(), strict=True)
    ]
    return Analysis(
        options,
        anova=table,
        means=[row for margin in margins for row in margin.means],
        comparisons=[row for margin in margins for row in margin.comparisons],
        assumptions=assumptions.check(fit.resid, free, factors, df),
        outliers=odd,
        verdicts=verdicts + _interactions(fit, design, matters, options),
        factors=factors,
        rows=rows,
        response=response,
        fitted=fit.fittedvalues,
        residuals=fit.resid,
    )


def _modelled(response: Floats, options: Options, rows: list[int]) -> Floats:
    name = f'"{options.response}"'
    if not len(response):
        raise BenchError(f"{name} has no values.")
    if bad := list(itertools.compress(rows, ~(np.abs(response) < LARGEST))):
        raise BenchError(f"{name} is not a number, or is too large, in {rows_named(bad)}.")
    if options.logit and (bad := list(itertools.compress(rows, (response <= 0) | (response >= 1)))):
        raise BenchError(
            f"{name} is {response[rows.index(bad[0])]:g} in row {bad[0]}, but the logit needs "
            f"values above 0 and below 1. It fails in {rows_named(bad)}. Analyse it untransformed."
        )
    if np.ptp(response) == 0:
        raise BenchError(f"{name} is {response[0]:g} in every row, so it has no variance to study.")
    return special.logit(response) if options.logit else response


def _interactions(
    fit: RegressionResults, design: Design, matters: list[bool], options: Options
) -> list[Verdict]:
    verdicts = []
    for at, term in enumerate(design.terms):
        if len(term) == 2:
            cells = list(itertools.product(*(factor.levels for factor in term)))
            best = " with ".join(cells[ranked(design.marginal(term) @ fit.params, options)[0]])
            verdicts.append(Verdict(term[0].name, matters[at], best, partner=term[1].name))
    return verdicts
