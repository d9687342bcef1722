"""The `ensemble` row: in each outer fold, a weighted mean of candidates."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from bench.board.entrants import Entrant, StoredCandidate, procedure_entrant
from bench.compute.frames import matrix
from bench.evaluation.ensemble import Ensemble, fit_ensemble
from bench.evaluation.inner_scores import inner_scores
from bench.evaluation.results import INNER_PREDICTIONS
from bench.spec.errors import BenchError
from bench.spec.params import Cohort
from bench.spec.phrases import counted
from bench.spec.procedures import ENSEMBLE

_KEY = ["repeat", "fold", "sample"]
_OUTPUTS = ["predicted", "score", "probabilities", "logits", "temperature", "calibrated", "slug"]


class FoldEnsembles:
    def __init__(self, candidates: list[StoredCandidate], cohort: Cohort) -> None:
        """Over all of `candidates`: leaving out the withdrawn would bring the bias back."""
        # By name, so that the order of submission settles no tie.
        self._candidates = sorted(candidates, key=lambda each: (each.submitted_as, each.version))
        self._folds: dict[tuple[int, int], Ensemble] = {}
        self._choices = []
        places, inner = _aligned(
            (each.name, each.results.read(INNER_PREDICTIONS)) for each in self._candidates
        )
        for fold in places.with_row_index("at").partition_by("repeat", "fold"):
            own = np.stack([each[fold["at"].to_numpy()] for each in inner])
            labels, parts = fold["label"].to_numpy(), fold["inner_fold"].to_numpy()
            key = fold["repeat"][0], fold["fold"][0]
            ensemble = self._folds[key] = fit_ensemble(own, labels, not cohort.nominal)
            predicted = ensemble.predict(own).predicted
            pairs = [(labels[parts == k], predicted[parts == k]) for k in np.unique(parts)]
            score, _ = inner_scores(pairs, len(cohort.classes), cohort.main_metric)
            self._choices.append((*key, counted(len(ensemble.members), "member"), score))

    def entrant(self) -> Entrant:
        members = [
            (*key, self._candidates[at].name, weight)
            for key, ensemble in self._folds.items()
            for at, weight in ensemble.members.items()
        ]
        return procedure_entrant(
            ENSEMBLE,
            self._candidates,
            self.combine(lambda candidate: candidate.results.predictions),
            pl.DataFrame(self._choices, ["repeat", "fold", "choice", "inner_score"], orient="row"),
            pl.DataFrame(members, ["repeat", "fold", "name", "weight"], orient="row"),
        )

    def combine(self, table_of: Callable[[StoredCandidate], pl.DataFrame]) -> pl.DataFrame:
        """From each member's predictions of the same images, by its fold models."""
        used = sorted({at for ensemble in self._folds.values() for at in ensemble.members})
        members = [self._candidates[at] for at in used]
        places, probabilities = _aligned((each.name, table_of(each)) for each in members)
        parts = []
        for fold in places.with_row_index("at").partition_by("repeat", "fold"):
            ensemble, rows = self._folds[fold["repeat"][0], fold["fold"][0]], fold["at"].to_numpy()
            own = {at: each[rows] for at, each in zip(used, probabilities, strict=True)}
            mean, predicted, calibrated = ensemble.predict(own)
            parts.append(
                fold.drop("at").with_columns(
                    predicted=predicted,
                    score=mean @ np.arange(mean.shape[1]),
                    probabilities=pl.Series(mean).arr.to_list(),
                    temperature=ensemble.temperature,
                    calibrated=pl.Series(calibrated).arr.to_list(),
                )
            )
        return pl.concat(parts)


def _aligned(tables: Iterator[tuple[str, pl.DataFrame]]) -> tuple[pl.DataFrame, list[np.ndarray]]:
    """What was predicted, which must be the same in every table, and each one's probabilities."""
    places = pl.DataFrame()
    probabilities: list[np.ndarray] = []
    for name, table in tables:
        table = table.sort(*_KEY, *{"perturbation"} & set(table.columns))
        own = table.drop(_OUTPUTS, strict=False)
        if probabilities and not own.equals(places):
            raise BenchError(
                f"{name} predicts other samples than the ensemble's other candidates. "
                "Run `bench verify`, then `dvc repro`."
            )
        places = own
        probabilities.append(matrix(table["probabilities"]))
    return places, probabilities
