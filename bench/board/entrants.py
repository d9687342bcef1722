"""The rows of a board: stored candidates, and the procedure that chooses among them."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from bench.evaluation.results import Results
from bench.evaluation.selection import Complexity, Contender, select

SELECTOR = "selector"


@dataclass(frozen=True)
class StoredCandidate:
    name: str  # as shown: an earlier version is `name@1`
    submitted_as: str
    version: int
    status: str
    results: Results


@dataclass(frozen=True)
class Entrant:
    name: str
    kind: str
    predictions: pl.DataFrame
    choices: pl.DataFrame  # repeat, fold, choice, inner_score
    provenance: dict[str, Any]
    flags: list[str]


def fixed_entrant(candidate: StoredCandidate) -> Entrant:
    record = candidate.results.record
    choices = _chosen(candidate).select("repeat", "fold", choice="settings", inner_score="score")
    flags = []
    if record["unconverged"]:
        flags.append(f"{record['unconverged']} of {record['fits']} fits did not converge")
    if record["little_tissue"]:
        flags.append(f"no tile had enough tissue in {record['little_tissue']} of the images")
    predictions = candidate.results.predictions
    return Entrant(candidate.name, "candidate", predictions, choices, record, flags)


def selector_entrant(candidates: list[StoredCandidate]) -> Entrant:
    """Chooses among all of `candidates`: leaving out the withdrawn would bring the bias back."""
    folds = [_chosen(candidate).rows(named=True) for candidate in candidates]
    complexities = [Complexity(**each.results.record["complexity"]) for each in candidates]
    choices, parts, winners = [], [], {}
    for fold in zip(*folds, strict=True):
        at = select(
            [
                Contender(
                    row["score"], row["macro_f1"], complexity, each.submitted_as, each.version
                )
                for row, complexity, each in zip(fold, complexities, candidates, strict=True)
            ]
        )
        winner, place = candidates[at], {key: fold[at][key] for key in ("repeat", "fold")}
        choices.append(place | {"choice": winner.name, "inner_score": fold[at]["score"]})
        parts.append(winner.results.predictions.filter(**place).drop("slug"))
        winners[winner.name] = winner.results.record
    unconverged = sorted(name for name, record in winners.items() if record["unconverged"])
    flags = [f"chose {', '.join(unconverged)}, where some fits did not converge"] * bool(
        unconverged
    )
    provenance = {
        "split_hash": candidates[0].results.record["split_hash"],
        "chooses_among": [candidate.name for candidate in candidates],
    }
    return Entrant(
        SELECTOR, "procedure", pl.concat(parts), pl.DataFrame(choices), provenance, flags
    )


def _chosen(candidate: StoredCandidate) -> pl.DataFrame:
    return candidate.results.inner_scores.filter("chosen").sort("repeat", "fold")
