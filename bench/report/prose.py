"""Words for what the board names by key."""

import re

# Only the board's own backticks mark code. Those in a user's name stay as they are.
COMMAND = re.compile(r"`((?:bench|dvc) [\w -]+|holdout: site|field|seconds)`")

_METRICS = {
    "qwk": "quadratic weighted kappa",
    "macro_f1": "macro F1",
    "kappa": "Cohen's kappa",
    "weighted_f1": "weighted F1",
    "macro_auroc": "macro AUROC",
    "macro_auprc": "macro AUPRC",
    "maoe": "mean absolute ordinal error",
    "severe_error": "severe error rate",
    "ece": "expected calibration error",
    "brier": "Brier score",
    "nll": "negative log-likelihood",
}
_CHECKS = {
    "patient": "No patient is on both sides of a fold's boundary.",
    "lesion": "No lesion is on both sides of a boundary.",
    "field": "No field or focus series is on both sides of a boundary.",
    "pixels": "No identical images are on both sides of a boundary.",
    "near_duplicate": "No joined near-duplicates are on both sides of a boundary.",
    "component": "No group of related samples is on both sides of a boundary.",
    "site": "No site is on both sides of a boundary.",
    "site_groups": "Counts folds that hold out several sites together.",
    "coverage": "Each test sample is tested once in each repeat.",
    "classes": "Counts folds that lack a class that they need.",
    "joined_patients": "Counts groups of patients who share an image, lesion or id.",
    "doubtful_patients": "Counts patient ids that look like a missing value.",
    "duplicates": "Counts sets of identical images, kept together.",
    "similar_images": "Counts pairs of near-duplicates outside declared fields.",
    "patients_without_images": "Counts listed patients who have no image.",
    "images_without_patient": "Counts images whose patient is not listed.",
    "not_scored": "Counts rows that are not scored.",
    "partial_gate": "No partly labelled sample trains beside a held-out relative.",
    "site_from_features": "Counts feature sets from which a linear probe can name the site.",
    "contamination": "Counts encoders that may have been trained on this cohort's source.",
    "repair": "Counts samples moved to mend the published split.",
    "published_splits": "Counts published splits that were adopted.",
    "published_unknown_ids": "Counts ids in the published split that the cohort lacks.",
    "published_unassigned": "Counts samples in no published split.",
    "published_patient": "Counts patients in two parts of the split as published.",
    "published_test_patients": "Counts test patients who also train, in the split as published.",
    "published_component": "Counts related groups in two parts of the split as published.",
}


def metric_name(metric: str) -> str:
    if (raw := metric.removeprefix("calibrated_")) != metric:
        return f"{metric_name(raw)}, calibrated"
    return _METRICS.get(metric, metric.replace("_", " "))


def check_meaning(check: str) -> str:
    return _CHECKS.get(check, "See `bench audit`.")


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]
