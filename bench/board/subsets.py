"""Where a score means nothing, because a fold or a site lacks a class."""

from collections.abc import Collection

FEWEST_FOR_AN_INTERVAL = 5


def needs_every_class(metric: str) -> bool:
    return metric == "balanced_accuracy" or metric.startswith("macro_")


def needs_two_classes(metric: str) -> bool:
    """With one true class, kappa is 0 or undefined whatever is predicted."""
    return metric in ("qwk", "kappa")


def why_undefined(metric: str, labels: Collection[int], classes: list[str]) -> str | None:
    absent = [name for k, name in enumerate(classes) if k not in labels]
    if absent and needs_every_class(metric):
        return f"has no {', '.join(absent)}"
    if len(absent) == len(classes) - 1 and needs_two_classes(metric):
        return f"has only {classes[min(labels)]}"
    return None
