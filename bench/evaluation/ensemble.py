"""The `ensemble` procedure. It sees one outer fold's inner predictions and nothing else.

Members are added greedily, with replacement, so one candidate that is far
ahead keeps the weight, and neither copies nor poor candidates dilute the mean.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bench.evaluation.tempering import best_temperature, tempered
from bench.stats.arrays import Floats, Integers

VOTES = 10
LEAST_SHARE_OF_BEST = 0.5  # of the best candidate's correlation, to be a member at all
FULL_SPREAD_FROM = 1 / 3  # below this correlation the spread shrinks, so noise is not blown up
_TINY = 1e-12

# By candidate, each `[samples, classes]`. A mapping needs to hold only the members.
ByCandidate = Floats | Mapping[int, Floats]


class Combined(NamedTuple):
    probabilities: Floats
    predicted: Integers
    calibrated: Floats


class Grading(NamedTuple):
    """Rounds the expected class, once that has the mean and the spread of the inner labels.

    Averaging pulls predictions to the middle, and QWK is highest when the two spreads match.
    """

    offset: float
    stretch: float

    def __call__(self, probabilities: Floats) -> Integers:
        grades = np.arange(probabilities.shape[1])
        stretched = self.offset + self.stretch * (probabilities @ grades)
        return np.rint(stretched).clip(0, grades[-1]).astype(np.int64)


class Balancing(NamedTuple):
    """The likeliest class, with rare ones favoured.

    Dividing by the root of a class's share gains balanced accuracy at no cost in accuracy.
    """

    shares: Floats

    def __call__(self, probabilities: Floats) -> Integers:
        return (probabilities / np.sqrt(self.shares + _TINY)).argmax(1)


@dataclass(frozen=True)
class Ensemble:
    members: dict[int, float]  # a candidate's index, and its weight
    decide: Grading | Balancing
    temperature: float

    def predict(self, probabilities: ByCandidate) -> Combined:
        mean = _mean(self.members, probabilities)
        return Combined(mean, self.decide(mean), tempered(mean, self.temperature))


def fit_ensemble(inner: Floats, labels: Integers, ordered: bool) -> Ensemble:
    """`inner [candidates, samples, classes]` is out of fold. Ties go to the earlier candidate."""
    votes = _votes(inner, np.eye(inner.shape[-1])[labels], ordered)
    members = {int(at): float(votes[at] / VOTES) for at in np.flatnonzero(votes)}
    mean = _mean(members, inner)
    decide = _grading(mean, labels) if ordered else Balancing(mean.mean(0))
    return Ensemble(members, decide, best_temperature(mean, labels))


def _votes(inner: Floats, truth: Floats, ordered: bool) -> Floats:
    """Each vote goes to the candidate that makes the mean correlate best with the truth.

    Unlike a Brier score, that does not punish a model that is right but strongly regularised.
    """

    def centred(probabilities: Floats) -> Floats:
        # Cumulative, so that a miss by two grades costs more than a miss by one.
        values = probabilities.cumsum(-1) if ordered else probabilities
        return (values - values.mean(-2, keepdims=True)).reshape(*values.shape[:-2], -1)

    vectors = centred(inner)
    agreement, squares = vectors @ centred(truth), np.einsum("ij,ij->i", vectors, vectors)
    # A correlation does not notice dilution, so a flat, useless candidate could take most votes.
    alone = agreement / np.sqrt(squares.clip(_TINY))
    barred = alone < min(LEAST_SHARE_OF_BEST * alone.max(), alone.max())
    votes, total = np.zeros(len(vectors)), np.zeros(vectors.shape[1])
    for _ in range(VOTES):
        lengths = np.sqrt((total @ total + 2 * (vectors @ total) + squares).clip(_TINY))
        # Rounded, so that equal candidates are equal.
        fits = ((votes @ agreement + agreement) / lengths).round(9)
        best = np.where(barred, -np.inf, fits).argmax()
        votes[best] += 1
        total += vectors[best]
    return votes


def _mean(members: dict[int, float], probabilities: ByCandidate) -> Floats:
    return np.sum([weight * probabilities[at] for at, weight in members.items()], axis=0)


def _grading(mean: Floats, labels: Integers) -> Grading:
    expected = mean @ np.arange(mean.shape[1])
    variance = max(float(expected.var()), _TINY)
    slope = float(np.mean((expected - expected.mean()) * labels)) / variance
    stretch = float(np.clip(slope / FULL_SPREAD_FROM, 0, labels.std() / variance**0.5))
    return Grading(float(labels.mean() - stretch * expected.mean()), stretch)
