"""The metrics by name. Reading commands import this, so it imports no NumPy."""

from math import inf
from typing import NamedTuple

from bench.spec.errors import SettingsError, not_one_of


class Metric(NamedTuple):
    lower_is_better: bool = False
    needs_order: bool = False
    bounds: tuple[float, float] = (0, 1)


METRICS = {
    "qwk": Metric(needs_order=True, bounds=(-1, 1)),
    "macro_f1": Metric(),
    "balanced_accuracy": Metric(),
    "accuracy": Metric(),
    "kappa": Metric(bounds=(-1, 1)),
    "macro_precision": Metric(),
    "macro_specificity": Metric(),
    "weighted_precision": Metric(),
    "weighted_f1": Metric(),
    "macro_auroc": Metric(),
    "macro_auprc": Metric(),
    "maoe": Metric(lower_is_better=True, needs_order=True, bounds=(0, inf)),
    "severe_error": Metric(lower_is_better=True, needs_order=True),
    "ece": Metric(lower_is_better=True),
    "brier": Metric(lower_is_better=True, bounds=(0, 2)),
    "nll": Metric(lower_is_better=True, bounds=(0, inf)),
    "calibrated_ece": Metric(lower_is_better=True),
    "calibrated_brier": Metric(lower_is_better=True, bounds=(0, 2)),
    "calibrated_nll": Metric(lower_is_better=True, bounds=(0, inf)),
}


def metrics_for(nominal: bool) -> list[str]:
    return [name for name, metric in METRICS.items() if not (nominal and metric.needs_order)]


def check_metric(name: str, nominal: bool) -> Metric:
    if name not in METRICS:
        raise SettingsError(f"the metric {not_one_of(name, metrics_for(nominal))}")
    if nominal and METRICS[name].needs_order:
        raise SettingsError(
            f"{name} needs ordered classes, and this cohort is nominal. Use balanced_accuracy."
        )
    return METRICS[name]


def checked_metrics(given: list[str], nominal: bool) -> list[str]:
    """From an option that may be repeated, or hold several names between commas."""
    names = list(dict.fromkeys(name.strip() for each in given for name in each.split(",")))
    for name in names:
        check_metric(name, nominal)
    return names
