"""The best score minus the worst, across sites and across folds."""

from typing import Any

from bench.board.schema import Rows
from bench.spec.params import Params


def gaps(sites: Rows, folds: Rows, params: Params) -> Rows:
    main_metric, protocol, rows = params.cohort.main_metric, params.protocol, []
    # Folds of patients are alike in size, but a fold of sites may be as small as a site.
    least = protocol.min_gap_patients if protocol.holdout == "site" else 0
    for metric in dict.fromkeys(row["metric"] for row in sites):
        scores = {r["site"]: r["value"] for r in sites if r["metric"] == metric and r["in_gap"]}
        rows.append(_gap("sites", metric, scores, "under two sites take part"))
    repeated = any(row["repeat"] for row in folds)
    scores = {
        f"repeat {row['repeat']}, " * repeated + f"fold {row['fold']}": row["test_score"]
        for row in folds
        if row["test_score"] is not None and row["patients"] >= least
    }
    return [*rows, _gap("folds", main_metric, scores, "under two folds take part")]


def _gap(across: str, metric: str, scores: dict[str, float], reason: str) -> dict[str, Any]:
    row = {"across": across, "metric": metric, "compared": len(scores)}
    if len(scores) < 2:
        return row | {"reason": reason}
    worst, *_, best = sorted(scores, key=scores.__getitem__)
    return row | {"gap": scores[best] - scores[worst], "best": best, "worst": worst}
