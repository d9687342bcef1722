"""An analysis of variance in plain words."""

from collections.abc import Sequence

import numpy as np

from bench.spec.phrases import counted, first_few, joined, quoted, rows_named
from bench.stats.anova.factors import Factor
from bench.stats.anova.results import Analysis, Verdict

INDEPENDENCE = (
    "The table treats rows as independent. Runs that share validation patients are not: for them "
    "its p-values and intervals speak only of training noise on those patients, and overstate "
    "what would hold on others."
)


def summary_sentence(
    response: str, verdicts: Sequence[Verdict], rule: str, lower_is_better: bool = False
) -> str:
    """Which factors matter, and their best levels. `rule` completes "A factor matters if"."""
    singles = [verdict for verdict in verdicts if verdict.partner is None]
    pairs = [verdict for verdict in verdicts if verdict.partner is not None and verdict.matters]
    found = [f"{verdict.factor} ({_best(verdict)})" for verdict in singles if verdict.matters]
    others = [verdict.factor for verdict in singles if not verdict.matters]
    subject = f"{response} ({'lower' if lower_is_better else 'higher'} is better)"
    own = " on its own" if pairs else ""
    if found:
        parts = [f"For {subject}, {joined(found)} {'matters' if len(found) == 1 else 'matter'}."]
        if others:
            parts.append(f"No effect{own} was shown for {joined(others, 'or')}.")
    else:
        parts = [f"For {subject}, no factor was shown to matter{own}."]
    parts += [
        f"The effect of {pair.factor} depends on {pair.partner}, so choose them together "
        f"(best mean: {pair.best})."
        for pair in pairs
    ]
    return " ".join([*parts, f"A factor matters if {rule}."])


def classic_sentence(analysis: Analysis) -> str:
    options, tests = analysis.options, len(analysis.verdicts)
    rule = f"its F test has p < {options.alpha:g}"
    if tests > 1:
        rule += f" after Holm's adjustment for {tests} tests"
    return summary_sentence(options.response, analysis.verdicts, rule, options.lower_is_better)


def cautions(analysis: Analysis) -> list[str]:
    """What a reader should know before quoting the table."""
    notes = [
        f'In "{factor.name}", {quoted(spellings)} are read as one level.'
        for factor in analysis.factors
        for spellings in factor.merged
    ]
    notes += [note for factor in analysis.factors if (note := _strays(factor, analysis.rows))]
    if flagged := [outlier["row"] for outlier in analysis.outliers]:
        fate = (
            "kept in the first analysis and dropped from the second. Dropping them shrinks the "
            "error and can hide a setting that fails, so report both"
            if analysis.without_outliers
            else "kept"
        )
        notes.append(f"{counted(len(flagged), 'outlier')} ({rows_named(flagged)}): {fate}.")
    elif analysis.without_outliers:
        notes.append("No row was flagged as an outlier, so the two analyses are the same.")
    for test, doubt in (("Shapiro-Wilk", "normal"), ("Levene", "equally spread")):
        p = [row["p"] for row in analysis.assumptions if row["test"] == test]
        p = [each for each in p if each is not None]
        # Bonferroni, or the many Levene tests would raise a false alarm on most large designs.
        if p and min(p) * len(p) < analysis.options.alpha:
            notes.append(
                f"The residuals do not look {doubt} ({test}, p = {min(p):.2g}), so the p-values "
                "and intervals are approximate."
            )
    return [*notes, INDEPENDENCE]


def _strays(factor: Factor, rows: list[int]) -> str | None:
    """A typing slip or an `n/a` makes a level of its own, which changes every test."""
    sizes = np.bincount(factor.codes)
    alone = np.flatnonzero(sizes[factor.codes] == 1)
    if not len(alone) or sizes.max() < 3:
        return None
    found = first_few([f'"{factor.levels[factor.codes[at]]}" (row {rows[at]})' for at in alone])
    return f'In "{factor.name}", check the spelling of levels that have only one row: {found}.'


def _best(verdict: Verdict) -> str:
    tied = f", not clearly ahead of {first_few(list(verdict.tied))}" if verdict.tied else ""
    return f"best: {verdict.best}{tied}"
