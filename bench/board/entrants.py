"""The rows of a board: stored candidates, and the procedures that choose among them."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from bench.evaluation.results import Results
from bench.evaluation.selection import Complexity, Contender, select
from bench.spec.candidate import RANDOM_WEIGHTS
from bench.spec.phrases import counted, first_few
from bench.spec.procedures import SELECTOR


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
    members: pl.DataFrame = field(default_factory=pl.DataFrame)  # repeat, fold, name, weight


def fixed_entrant(candidate: StoredCandidate) -> Entrant:
    record = candidate.results.record
    choices = _chosen(candidate).select("repeat", "fold", choice="settings", inner_score="score")
    flags = []
    if record["unconverged"]:
        flags.append(f"{record['unconverged']} of {record['fits']} fits did not converge")
    if record["candidate"]["encoder"].get("weights") == RANDOM_WEIGHTS:
        flags.append("its encoder has random weights, and no pretraining")
    if record["little_tissue"]:
        flags.append(f"no tile had enough tissue in {record['little_tissue']} of the images")
    if record["copies"]:
        flags.append(
            f"{first_few(record['copies'], 4)} repeat another patient's feature file, which may "
            "leak; give true copies one `field`"
        )
    if record["overwrites"]:
        times = counted(record["overwrites"], "time")
        flags.append(
            f"its features or weights were overwritten {times}, and the procedures cannot choose "
            "among the earlier ones"
        )
    predictions = candidate.results.predictions
    return Entrant(candidate.name, "candidate", predictions, choices, record, flags)


def selector_entrant(candidates: list[StoredCandidate]) -> Entrant:
    """Chooses among all of `candidates`: leaving out the withdrawn would bring the bias back."""
    folds = [_chosen(candidate).rows(named=True) for candidate in candidates]
    complexities = [Complexity(**each.results.record["complexity"]) for each in candidates]
    choices, parts = [], []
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
        parts.append(winner.results.predictions.filter(**place).drop("slug", "logits"))
    chosen = pl.DataFrame(choices)
    members = chosen.select("repeat", "fold", name="choice", weight=1.0)
    return procedure_entrant(SELECTOR, candidates, pl.concat(parts), chosen, members)


def procedure_entrant(
    name: str,
    candidates: list[StoredCandidate],
    predictions: pl.DataFrame,
    choices: pl.DataFrame,
    members: pl.DataFrame,
) -> Entrant:
    used = set(members["name"])
    flagged = sorted(c.name for c in candidates if c.name in used and fixed_entrant(c).flags)
    flags = [f"it chose {first_few(flagged, 3)}, flagged in `bench show`"] if flagged else []
    provenance = {
        "split_hash": candidates[0].results.record["split_hash"],
        "chooses_among": [candidate.name for candidate in candidates],
    }
    return Entrant(name, "procedure", predictions, choices, provenance, flags, members)


def _chosen(candidate: StoredCandidate) -> pl.DataFrame:
    return candidate.results.inner_scores.filter("chosen").sort("repeat", "fold")
