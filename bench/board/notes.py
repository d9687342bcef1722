"""The sentences around a leaderboard."""

from typing import Any

from bench.spec.procedures import SELECTOR
from bench.spec.text import counted
from bench.stats.catalogue import METRICS

FEW_PATIENTS = 50
SYNTHETIC = "Synthetic demo cohort: these scores say nothing about real tissue."


def heading(facts: dict[str, Any], weight: str = "sample") -> str:
    protocol = facts["protocol"]
    return (
        f"{facts['cohort']}: {counted(facts['samples'], 'sample')}, "
        f"{counted(facts['patients'], 'patient')}, "
        f"{protocol['repeats']}×{protocol['outer_folds']}×{protocol['inner_folds']} nested folds"
        + "; patients weigh alike"
        * (weight == "patient")
    )


def selection_gap(rows: list[dict[str, Any]], metric: str) -> list[str]:
    """How far picking the top row would overstate what the same choice achieves inside folds."""
    selector = next((row["value"] for row in rows if row["name"] == SELECTOR), None)
    best = next((row["value"] for row in rows if row["rank"] == 1), None)
    if selector is None or best is None:
        return []
    gap = round(best - selector, 3)
    if gap == 0:
        return [f"The best fixed {metric} equals the selector's."]
    if METRICS[metric].lower_is_better:
        verb = "beats" if gap < 0 else "trails"
    else:
        verb = "exceeds" if gap > 0 else "trails"
    return [
        f"The best fixed {metric} {verb} the selector's by {abs(gap):.3f}. Report the selector."
    ]


def caveats(facts: dict[str, Any], entries: list[dict[str, Any]]) -> list[str]:
    notes = [
        f"Intervals resample patients {facts['statistics']['replicates']:,} times; "
        "they do not cover refitting."
    ]
    if facts["components"] < FEW_PATIENTS:
        notes.append(
            f"With under {FEW_PATIENTS} independent patients ({facts['components']}), "
            "intervals run narrow."
        )
    if hidden := sum(entry["status"] != "active" for entry in entries):
        notes.append(f"The selector also chose among {counted(hidden, 'hidden candidate')}.")
    if facts["purged"]:
        notes.append(
            f"Purged, and so left out of the choice: {counted(facts['purged'], 'candidate')}."
        )
    if facts["audit_warnings"]:
        notes.append(f"`bench audit` warns of: {', '.join(facts['audit_warnings'])}.")
    return notes + [SYNTHETIC] * facts["synthetic"]
