"""Against statsmodels' formulas and SciPy, which share no design matrix with `analyse`."""

import itertools

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import special, stats
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.multitest import multipletests

from bench.spec.errors import BenchError
from bench.stats.anova import studentised_range
from bench.stats.anova.analysis import analyse
from bench.stats.anova.factors import categorise
from bench.stats.anova.letters import letters
from bench.stats.anova.outliers import grubbs
from bench.stats.anova.results import Options

LEVELS = {"a": ["p", "q", "r"], "b": ["s", "t"], "c": ["u", "v", "w", "x"]}
MAIN = "C(a, Sum) + C(b, Sum) + C(c, Sum)"


def unbalanced(seed=0):
    """Three to seven rows a cell, and noise with a standard deviation of 1."""
    random = np.random.default_rng(seed)
    cells = itertools.product(*LEVELS.values())
    rows = [(*cell, f"k{at % 3}") for cell in cells for at in range(random.integers(3, 8))]
    frame = pd.DataFrame(rows, columns=[*LEVELS, "k"])
    return frame.assign(y=random.normal(size=len(frame)))


def planted(seed=0):
    frame = unbalanced(seed)
    return frame.assign(y=frame.y + 1.0 * (frame.a == "q") - 0.8 * (frame.b == "s"))


def run(frame, factors="abc", **options):
    columns = {name: list(frame[name]) for name in factors}
    return analyse(columns, frame.y.to_numpy(), Options("y", **options))


def column(rows, name):
    return [row[name] for row in rows]


@pytest.mark.parametrize(
    ("formula", "factors", "options"),
    [
        (MAIN, "abc", {}),
        (f"({MAIN}) ** 2", "abc", {"interactions": True}),
        (f"({MAIN}) ** 2 + C(k, Sum)", "kabc", {"interactions": True, "block": "k"}),
    ],
)
def test_an_unbalanced_table_equals_statsmodels(formula, factors, options):
    frame = planted()
    found, fit = run(frame, factors, **options), smf.ols(f"y ~ {formula}", frame).fit()
    table = anova_lm(fit, typ=3).drop("Intercept")
    table.index = table.index.str.replace(r"C\((\w), Sum\)", r"\1", regex=True)
    assert sorted(column(found.anova, "source")) == sorted(table.index)
    *terms, residual = found.anova
    assert (residual["sum_sq"], residual["df"]) == approx((fit.ssr, fit.df_resid))
    total = ((frame.y - frame.y.mean()) ** 2).sum()
    for row in terms:
        squares, df, f, p = table.loc[row["source"]]
        assert [row[k] for k in ("sum_sq", "df", "F", "p")] == approx([squares, df, f, p])
        assert row["eta_sq"] == approx(squares / total)
        assert row["partial_eta_sq"] == approx(f * df / (f * df + fit.df_resid))
        assert row["omega_sq"] == approx(df * (f - 1) / (total / fit.scale + 1))
    tested = [row for row in terms if row["source"] != "k"]
    assert column(tested, "p_holm") == approx(multipletests(column(tested, "p"), method="holm")[1])
    assert len(found.verdicts) == len(tested)

    # A least-squares mean is the average prediction over the whole grid.
    everything = LEVELS | {"k": ["k0", "k1", "k2"]}
    grid = pd.DataFrame(itertools.product(*everything.values()), columns=list(everything))
    matrix = np.asarray(patsy.dmatrix(formula, grid))
    weights = {(f, v): matrix[grid[f] == v].mean(0) for f in LEVELS for v in LEVELS[f]}
    assert [(row["factor"], row["level"]) for row in found.means] == list(weights)
    for row in found.means:
        test = fit.t_test(weights[row["factor"], row["level"]])
        expected = [test.effect.item(), test.sd.item(), *test.conf_int()[0]]
        assert [row[k] for k in ("mean", "se", "low", "high")] == approx(expected)
        assert row["n"] == (frame[row["factor"]] == row["level"]).sum()
    assert len(found.comparisons) == 3 + 1 + 6
    groups = {(row["factor"], row["level"]): row for row in found.means}
    for row in found.comparisons:
        a, b = (row["factor"], row["a"]), (row["factor"], row["b"])
        test = fit.t_test(weights[a] - weights[b])
        q = abs(test.tvalue.item()) * 2**0.5
        tukey = stats.studentized_range.sf(q, len(LEVELS[row["factor"]]), fit.df_resid)
        assert (row["difference"], row["p_lsd"]) == approx((test.effect.item(), test.pvalue.item()))
        assert [row["lsd_low"], row["lsd_high"]] == approx(test.conf_int()[0])
        assert row["p_tukey"] == approx(tukey, abs=1e-8)
        for name in ("lsd", "tukey"):
            shared = set(groups[a][f"{name}_group"]) & set(groups[b][f"{name}_group"])
            assert bool(shared) == (row[f"p_{name}"] >= 0.05)


def test_one_factor_equals_scipys_tukey_kramer():
    frame = planted()
    expected = stats.tukey_hsd(*(frame.y[frame.a == level] for level in LEVELS["a"]))
    low, high = expected.confidence_interval(0.9)
    rows, pairs = run(frame, "a", level=0.9).comparisons, np.triu_indices(3, 1)
    assert column(rows, "p_tukey") == approx(expected.pvalue[pairs], abs=1e-8)
    assert column(rows, "tukey_low") == approx(low[pairs])
    assert column(rows, "tukey_high") == approx(high[pairs])


@pytest.mark.parametrize(("groups", "df"), [(2, 1), (3, 2), (10, 12), (100, 1), (100, 5000)])
def test_the_studentised_range_equals_scipys(groups, df):
    q = np.array([0, 1, 3, 4.5, 7, 60])
    expected = stats.studentized_range.sf(q, groups, df)
    assert studentised_range.survival(q, groups, df) == approx(expected, abs=1e-8)


@given(st.lists(st.booleans(), min_size=28, max_size=28), st.permutations(range(8)))
def test_levels_share_a_letter_exactly_when_they_do_not_differ(pairs, ranking):
    differ = np.zeros((8, 8), bool)
    differ[np.triu_indices(8, 1)] = pairs
    found = letters(differ | differ.T, ranking)
    assert all(found) and found[ranking[0]].startswith("a")
    for a, b in itertools.combinations(range(8), 2):
        assert set(found[a]).isdisjoint(found[b]) == differ[a, b]


def test_letters_go_on_after_z():
    assert letters(~np.eye(28, dtype=bool), range(28))[-3:] == ["z", "a2", "b2"]


def test_planted_effects_are_found_and_absent_ones_are_not():
    tables = 200
    nothing = [run(unbalanced(seed)) for seed in range(tables)]
    assert 0.03 < np.mean([row["p"] < 0.05 for each in nothing for row in each.anova[:3]]) < 0.07
    assert 0.01 < np.mean([any(v.matters for v in each.verdicts) for each in nothing]) < 0.09
    verdicts = [run(planted(seed)).verdicts for seed in range(tables, tables + 50)]
    assert np.mean([a.matters and a.best == "q" for a, _, _ in verdicts]) > 0.95
    assert np.mean([b.matters and b.best == "t" for _, b, _ in verdicts]) > 0.9
    assert np.mean([c.matters for _, _, c in verdicts]) < 0.15


def test_the_best_level_and_pair_follow_the_direction():
    frame = unbalanced()
    frame.y += 4 * ((frame.a == "r") & (frame.b == "s")) - 4 * ((frame.a == "p") & (frame.b == "t"))
    for lower, level, pair in ((False, "r", "r with s"), (True, "p", "p with t")):
        found = run(frame, "ab", interactions=True, lower_is_better=lower)
        assert found.verdicts[0] == ("a", True, level, (), None)
        assert found.verdicts[2] == ("a", True, pair, (), "b")


def test_the_logit_is_modelled_and_transformed_back():
    frame = planted()
    plain, logit = run(frame), run(frame.assign(y=special.expit(frame.y)), logit=True)
    assert column(logit.anova, "sum_sq") == approx(column(plain.anova, "sum_sq"))
    assert column(logit.means, "logit_se") == approx(column(plain.means, "se"))
    for name in ("mean", "low", "high"):
        assert column(logit.means, name) == approx(special.expit(column(plain.means, name)))


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e12, 0), (1e-3, 1e3)])
def test_units_change_no_p_value(scale, shift):
    frame = planted()
    plain, moved = run(frame), run(frame.assign(y=frame.y * scale + shift))
    for section in ("anova", "assumptions"):
        expected = column(getattr(plain, section), "p")[:-1]
        assert column(getattr(moved, section), "p")[:-1] == approx(expected, rel=1e-5)


def test_assumptions_and_outliers_equal_the_libraries():
    frame = planted()
    frame.loc[10, "y"] += 7
    found, fit = run(frame, drop_outliers=True), smf.ols(f"y ~ {MAIN}", frame).fit()
    p = {(row["test"], row["of"]): row["p"] for row in found.assumptions}
    assert p["Shapiro-Wilk", "residuals"] == approx(stats.shapiro(fit.resid).pvalue)
    cells = [cell.y for _, cell in frame.groupby(list(LEVELS))]
    assert p["Levene", "cells"] == approx(stats.levene(*cells).pvalue)
    by_a = [fit.resid[frame.a == level] for level in LEVELS["a"]]
    assert p["Levene", "a"] == approx(stats.levene(*by_a).pvalue)
    (outlier,) = found.outliers
    assert (outlier["row"], outlier["flagged_by"]) == (11, ["studentised", "mad", "grubbs"])
    assert outlier["studentised"] == approx(fit.get_influence().resid_studentized_external[10])
    centred = fit.resid - fit.resid.median()
    assert outlier["mad_score"] == approx(0.6745 * centred[10] / centred.abs().median(), rel=1e-4)
    assert len(found.rows) == len(frame)
    assert found.without_outliers.anova == run(frame.drop(10)).anova


def test_grubbs_gives_five_percent_at_its_critical_value():
    n, others = 20, stats.zscore(np.linspace(-1, 1, 19), ddof=1)
    t = stats.t.isf(0.05 / (2 * n), n - 2)
    extreme = t * np.sqrt(n / (n - 1))  # t prediction errors from the other values
    assert grubbs(np.append(others, extreme)) == approx((19, 2.708, 0.05), abs=5e-4)


def test_undefined_checks_give_their_reason():
    def reasons(levels, values):
        found = analyse({"a": list(levels)}, values, Options("y"))
        assert all((row["p"] is None) == bool(row["reason"]) for row in found.assumptions)
        return " ".join(row["reason"] or "" for row in found.assumptions)

    assert "fewer than 3 rows" in reasons("ppqqrr", [1, 2, 3, 5, 6, 9])
    assert "one residual degree" in reasons("ppq", [1, 2, 3])
    assert "only one group" in reasons("pppq", [1, 2, 4, 3])
    assert "do not vary" in reasons("ppppqqqq", [0, 0, 1, 1, 2, 2, 5, 5])
    assert "above 5,000" in reasons("pq" * 2501, np.random.default_rng(0).normal(size=5002))


def test_levels_are_sorted_by_value_whatever_their_spelling():
    found = categorise("x", ["10", "0.20", "0.2", "2", "None", " none ", "none", "1e-5", "0,2"])
    assert found.levels == ["1e-5", "0,2", "2", "10", "none"]
    assert found.codes.tolist() == [3, 1, 1, 2, 4, 4, 4, 0, 1]
    assert categorise("x", ["r101", "r50"]).levels == ["r50", "r101"]
    assert categorise("x", ["1,000", "1"]).levels == ["1", "1,000"]


@pytest.mark.parametrize(
    ("change", "factors", "options", "message"),
    [
        (lambda f: f.assign(b="s"), "abc", {}, '"b" has only one level'),
        (lambda f: f.assign(c=f.a + "!"), "abc", {}, '^"a" and "c" are aliased'),
        (lambda f: f.assign(c=f.a == "p").astype({"c": str}), "abc", {}, '^"a" and "c" are al'),
        (lambda f: f.assign(k=f.b), "abk", {"block": "k"}, '^"b" and "k" are aliased'),
        (lambda f: f.assign(c=f.index.astype(str)), "c", {}, '"c" has 1.. levels'),
        (lambda f: f[f.a + f.b != "qt"], "ab", {"interactions": True}, '"a" and "b".*"q" with "t"'),
        (lambda f: f.drop_duplicates("a"), "a", {}, 'no residual degrees.*"a" 2'),
        (lambda f: f.drop_duplicates(["a", "b"]), "ab", {"interactions": True}, 'no res.*"a:b" 2'),
        (lambda f: f.assign(y=0.7), "ab", {}, '"y" is 0.7 in every row'),
        (lambda f: f.assign(y=0.1 + 0.3 * (f.a == "p")), "ab", {}, '"y" has no residual variance'),
        (lambda f: f.assign(y=f.y.mask(f.index == 4)), "ab", {}, '"y" is not a number.*row 5'),
        (lambda f: f.assign(y=(f.index + 1) / len(f)), "ab", {"logit": True}, '"y" is 1 in row'),
        (lambda f: f.assign(y=f.index / len(f)), "ab", {"logit": True}, '"y" is 0 in row 1,'),
        (lambda f: f.assign(y=1.0 * (f.index == 2)), "a", {"drop_outliers": True}, "be dropped"),
    ],
)
def test_a_table_that_cannot_be_analysed_names_its_column(change, factors, options, message):
    with pytest.raises(BenchError, match=message):
        run(change(unbalanced()), factors, **options)
