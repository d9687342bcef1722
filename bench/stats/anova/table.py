"""Type III sums of squares, with effect sizes."""

import numpy as np
from statsmodels.regression.linear_model import RegressionResults

from bench.stats.anova.design import Design, degrees, source
from bench.stats.anova.results import Rows
from bench.stats.comparison import holm


def type_three(fit: RegressionResults, design: Design, tested: int) -> Rows:
    """A row for each term, then the residual. The first `tested` terms are Holm's family."""
    error, total, variance = float(fit.ssr), float(fit.centered_tss), float(fit.mse_resid)
    tests = [fit.f_test(np.eye(design.width)[span]) for span in design.spans]
    adjusted = dict(enumerate(holm([float(test.pvalue) for test in tests[:tested]])))
    rows: Rows = []
    for at, (term, test) in enumerate(zip(design.terms, tests, strict=True)):
        df, f = degrees(term), float(test.fvalue)
        squares = f * df * variance
        rows.append(
            {
                "source": source(term),
                "sum_sq": squares,
                "df": df,
                "F": f,
                "p": float(test.pvalue),
                "p_holm": adjusted.get(at),
                "eta_sq": squares / total,
                "partial_eta_sq": squares / (squares + error),
                "omega_sq": (squares - df * variance) / (total + variance),
            }
        )
    residual = {"source": "Residual", "sum_sq": error, "df": int(fit.df_resid)}
    return [*rows, dict.fromkeys(rows[0]) | residual]
