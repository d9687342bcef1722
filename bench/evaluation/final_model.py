"""A row of the board applied to the whole cohort, by the code that ran in each outer fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bench.compute.frames import matrix
from bench.evaluation.calibration import calibrate
from bench.evaluation.ensemble import Combined, Ensemble, fit_ensemble
from bench.evaluation.nested import Evaluation
from bench.evaluation.selection import Complexity, Contender, select
from bench.heads.fits import Model
from bench.heads.head import Head, Output


class Member(NamedTuple):
    head: Head
    model: Model
    temperature: float


@dataclass(frozen=True)
class FinalModel:
    members: list[Member]
    ensemble: Ensemble | None = None  # without one, there is one member

    def combine(self, outputs: Sequence[Output]) -> Combined:
        """From each member's output for the same samples."""
        if self.ensemble:
            return self.ensemble.predict(dict(enumerate(each.probabilities for each in outputs)))
        [member], [output] = self.members, outputs
        temperatures = np.full(len(output.logits), member.temperature)
        calibrated = calibrate(member.head.link, output.logits, temperatures)
        return Combined(output.probabilities, output.predicted, calibrated)


class Finalist(NamedTuple):
    """A candidate, evaluated on `WholeCohort` splits."""

    submitted_as: str
    version: int
    complexity: Complexity
    head: Head
    evaluation: Evaluation

    @property
    def member(self) -> Member:
        [model], predictions = self.evaluation.models.values(), self.evaluation.predictions
        return Member(self.head, model, predictions["temperature"][0])

    @property
    def contender(self) -> Contender:
        chosen = self.evaluation.inner_scores.filter("chosen")
        score, macro_f1 = chosen.select("score", "macro_f1").row(0)
        return Contender(score, macro_f1, self.complexity, self.submitted_as, self.version)


def selected(finalists: Sequence[Finalist]) -> tuple[list[int], FinalModel]:
    """The places of the members among `finalists`, and their model."""
    at = select([each.contender for each in finalists])
    return [at], FinalModel([finalists[at].member])


def ensembled(finalists: Sequence[Finalist], ordered: bool) -> tuple[list[int], FinalModel]:
    """As `selected`. Ties go by name, as on the board."""
    order = sorted(range(len(finalists)), key=lambda at: finalists[at][:2])
    inner = [finalists[at].evaluation.inner_predictions.sort("sample") for at in order]
    probabilities = np.stack([matrix(each["probabilities"]) for each in inner])
    ensemble = fit_ensemble(probabilities, inner[0]["label"].to_numpy(), ordered)
    places = [order[at] for at in ensemble.members]
    renumbered = replace(ensemble, members=dict(enumerate(ensemble.members.values())))
    return places, FinalModel([finalists[at].member for at in places], renumbered)
