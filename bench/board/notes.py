"""The sentences around a leaderboard."""

from typing import Any

from bench.spec.phrases import counted, first_few
from bench.spec.procedures import SELECTOR
from bench.stats.catalogue import METRICS

FEW_PATIENTS = 50
NO_CANDIDATES = "There are no candidates yet. Add one with `bench submit FILE`."
SYNTHETIC = "Synthetic demo cohort: these scores say nothing about real tissue."


def heading(facts: dict[str, Any], weight: str = "sample") -> str:
    protocol = facts["protocol"]
    if protocol.get("splits"):
        return _published_heading(facts) + weighing(weight)
    return (
        f"{facts['cohort']}: {counted(facts['samples'], 'sample')}, "
        f"{counted(facts['patients'], 'patient')}, "
        f"{protocol['repeats']}×{protocol['outer_folds']}×{protocol['inner_folds']} nested folds"
        + ", sites held out" * (protocol["holdout"] == "site")
        + weighing(weight)
    )


def weighing(weight: str) -> str:
    return "; patients weigh alike" * (weight == "patient")


def _published_heading(facts: dict[str, Any]) -> str:
    protocol = facts["protocol"]
    repeats, folds, inner = (protocol[key] for key in ("repeats", "outer_folds", "inner_folds"))
    splits = counted(repeats * folds, "published split")
    if folds > 1:
        splits = f"{repeats}×{folds} published folds"
    return (
        f"{facts['cohort']}: {counted(facts['samples'], 'test sample')}, "
        f"{counted(facts['patients'], 'patient')}, {splits}"
        + " (repaired)" * ("repair" in facts["audit_warnings"])
        + (", published validation" if inner == 1 else f", {inner} drawn inner folds")
    )


def selection_gap(rows: list[dict[str, Any]], metric: str) -> list[str]:
    """How far picking the top row would overstate what the same choice achieves inside folds."""
    selector = next((row["value"] for row in rows if row["name"] == SELECTOR), None)
    best = next((row["value"] for row in rows if row["rank"]), None)
    if selector is None or best is None:
        return []
    gap = round(best - selector, 3)
    top = metric if any(row["rank"] == 1 for row in rows) else f"{metric} still shown"
    if gap == 0:
        return [f"The best fixed {top} equals the selector's."]
    if METRICS[metric].lower_is_better:
        verb = "beats" if gap < 0 else "trails"
    else:
        verb = "exceeds" if gap > 0 else "trails"
    return [
        f"The best fixed {top} {verb} the selector's by {abs(gap):.3f}. "
        "Report a procedure, and name it before you see its score."
    ]


def about_ranks(facts: dict[str, Any], entries: list[dict[str, Any]]) -> list[str]:
    statuses = [entry["status"] for entry in entries if entry["kind"] == "candidate"]
    if not statuses:
        return []
    hidden = [f"{statuses.count(s)} {s}" for s in ("withdrawn", "replaced") if s in statuses]
    return [
        f"Ranks count {counted(len(statuses), 'candidate')}"
        + f", including {' and '.join(hidden)}" * bool(hidden)
        + f". The rank ranges hold together at {100 * facts['statistics']['level']:g}%; "
        "= marks those not shown to be worse than the best."
    ]


def site_gap(gaps: list[dict[str, Any]]) -> list[str]:
    """From the selector's gaps: the first across sites that is defined."""
    return [
        f"The selector's {row['metric']} differs by {row['gap']:.3f} between its best site "
        f"({row['best']}) and its worst ({row['worst']}): see `bench show {SELECTOR}`."
        for row in gaps
        if row["across"] == "sites" and row["gap"] is not None
    ][:1]


def about_sites(facts: dict[str, Any]) -> list[str]:
    lines = [
        "A site takes part in the gap if it has a score and "
        f"{counted(facts['protocol']['min_gap_patients'], 'patient')} (protocol.min_gap_patients). "
        "Chance alone gives a gap, and scores also follow a site's mix of classes, so read the "
        "intervals; those of small sites run narrow."
    ]
    if facts["protocol"]["holdout"] != "site":
        lines.append(
            "The models also trained on these sites. `holdout: site` scores each as a new one."
        )
    return lines


def caveats(facts: dict[str, Any], entries: list[dict[str, Any]]) -> list[str]:
    notes = [
        f"Intervals resample patients {facts['statistics']['replicates']:,} times; "
        "they do not cover refitting."
    ]
    if facts["protocol"]["holdout"] == "site":
        notes.append(
            f"The {facts['sites']} sites were held out in {facts['protocol']['outer_folds']} "
            "folds, once, and their predictions are pooled. Intervals resample patients, not "
            "sites, so a new site may fall outside them."
        )
    notes += facts.get("split_notes", [])
    if facts["components"] < FEW_PATIENTS:
        notes.append(
            f"With under {FEW_PATIENTS} independent patients ({facts['components']}), "
            "intervals run narrow."
        )
    if hidden := sum(entry["status"] != "active" for entry in entries):
        notes.append(f"The procedures also chose among {counted(hidden, 'hidden candidate')}.")
    if facts["purged"]:
        purged = counted(facts["purged"], "candidate")
        notes.append(f"Purged, so unranked and left out of the choice: {purged}.")
    if facts["contaminated"]:
        notes.append(
            f"The encoder of {first_few(facts['contaminated'])} trained on this cohort's source."
        )
    if facts["sweeps"]:
        notes.append(
            f"{counted(facts['sweeps'], 'sweep')} saw these patients, so a candidate that was "
            "fixed from the results scores too well."
        )
    if facts["caveat"]:
        notes.append(facts["caveat"])
    if facts["audit_warnings"]:
        notes.append(f"`bench audit` warns of: {', '.join(facts['audit_warnings'])}.")
    return notes + [SYNTHETIC] * facts["synthetic"]
