"""The audit's lines on how far site alone predicts the label."""

from typing import Literal

import numpy as np
import polars as pl

from bench.cohort.relations import patient_key
from bench.spec.phrases import counted
from bench.splits.checks import Check
from bench.splits.sites import site_names
from bench.stats.association import association, baseline_predictions
from bench.stats.confusion import CONFUSION_METRICS, Confusion, confusion_counts

WARN_BELOW = 0.01
SEED = 0


def site_checks(samples: pl.DataFrame, ordered: bool) -> list[Check]:
    """Nothing without two sites and two classes. With `ordered`, labels are class indices."""
    known = samples.select("component", "label", site_names(samples)).drop_nulls()
    known = known.sort(known.columns)
    if min(known["site"].n_unique(), known["label"].n_unique()) < 2:
        return []
    patients = [patient_key(each) for each in known["component"]]
    sites, labels, clusters = (
        np.unique(each, return_inverse=True)[1]
        for each in (known["site"].to_list(), known["label"].to_list(), patients)
    )
    strength, p = association(sites, labels, clusters, SEED)
    count, classes = int(sites.max()) + 1, int(labels.max()) + 1
    predicted = baseline_predictions(sites, labels, clusters, SEED)
    confusion = Confusion(np.stack([confusion_counts(labels, each, classes) for each in predicted]))
    accuracy, qwk = (CONFUSION_METRICS[m](confusion).mean() for m in ("balanced_accuracy", "qwk"))

    tied = p < WARN_BELOW
    status: Literal["warn", "pass"] = "warn" if tied else "pass"
    finding = "site predicts the label" if tied else "no clear sign that site predicts the label"
    detail = (
        f"{finding}: Cramér's V {strength:.2f}, p = {p:.2g} by permuting "
        f"{counted(int(clusters.max()) + 1, 'patient')} of {count} sites"
        + ". A model may score by recognising the site, unless whole sites are held out"
        * tied
    )
    baseline = (
        f"site alone scores balanced_accuracy {accuracy:.3f} (chance {1 / classes:.3f})"
        + f" and qwk {qwk:.3f}" * ordered
        + ", cross-validated by patient"
    )
    above = tied and accuracy > 1 / classes
    return [
        Check("site_label", status, count * tied, detail),
        Check("site_baseline", "warn" if above else "pass", count * int(above), baseline),
    ]
