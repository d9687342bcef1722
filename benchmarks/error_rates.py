"""How often intervals cover the truth, and how often equal candidates are told apart."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import ndtr

from bench.heads.fits import Fit
from bench.spec.grid import Setting
from bench.stats.bootstrap import draw_weights, estimate
from bench.stats.ranks import effective_clusters, rank_intervals
from bench.stats.scoring import Predictions, one_metric, weighted_scores
from benchmarks.cohorts import ArrayCohort

PATIENTS, CLASSES, LEVEL = 67, 3, 0.95
CUTS = np.array([-0.5, 0.5])
METRICS = ("qwk", "balanced_accuracy", "accuracy", "macro_f1")
OF_PROBABILITIES = ("macro_auroc", "brier", "nll", "ece")
WIDTH = 16

Random = np.random.Generator


def shared_noise(random: Random, patient: np.ndarray, share: float, *shape: int) -> np.ndarray:
    """`[samples, *shape]` of variance 1, of which `share` is common to a patient's samples."""
    common = random.normal(size=(patient.max() + 1, *shape))[patient]
    return share**0.5 * common + (1 - share) ** 0.5 * random.normal(size=(len(patient), *shape))


def fixed_predictions(
    random: Random, patient: np.ndarray, noises: Sequence[float]
) -> list[Predictions]:
    """Calibrated predictions of one grade, each set through its own noise. 0.6 gives QWK 0.74."""
    truth, sets = shared_noise(random, patient, 0.8), []
    for noise in noises:
        seen = truth + noise * shared_noise(random, patient, 0.5)
        kept = 1 / (1 + noise**2)
        below = ndtr((CUTS - kept * seen[:, None]) / (1 - kept) ** 0.5)
        probabilities = np.diff(below, prepend=0, append=1)[None]
        labels, predicted = np.searchsorted(CUTS, truth), (below < 0.5).sum(1)[None]
        sets.append(Predictions(labels, patient, predicted, probabilities))
    return sets


def coverage(each: int, trials: int, metrics: Sequence[str], replicates: int = 1000) -> np.ndarray:
    """For each metric, the share of intervals that hold its value on a million patients."""
    random = np.random.default_rng(each)
    [everyone] = fixed_predictions(random, np.arange(1_000_000), [0.6])
    truths = _scores(everyone, np.ones((1, 1_000_000)), metrics)[:, 0]
    patient, covered = np.repeat(np.arange(PATIENTS), each), []
    for trial in range(trials):
        [drawn] = fixed_predictions(random, patient, [0.6])
        weights = draw_weights(drawn.labels, patient, replicates, trial)
        covered.append(list(map(_covers, _scores(drawn, weights, metrics), truths)))
    return np.mean(covered, 0)


def marked_worse(
    sizes: np.ndarray, trials: int, metric: str = "qwk", last_noise: float = 0.6
) -> tuple[float, float]:
    """Of ten sets: how often any loses `tied_with_best`, and how often the last one does."""
    random, patient = np.random.default_rng(1), np.repeat(np.arange(len(sizes)), sizes)
    marks = []
    for trial in range(trials):
        sets = fixed_predictions(random, patient, [0.6] * 9 + [last_noise])
        weights = draw_weights(sets[0].labels, patient, 1000, trial)
        marks.append(_worse(np.stack([one_metric(metric, s, weights) for s in sets]), patient))
    return float(np.mean(np.any(marks, 1))), float(np.mean(marks, 0)[-1])


def refitted_trial(seed: int, each: int, repeats: int = 3) -> tuple[list[float], bool, np.ndarray]:
    """Ten equally good encoders, each with a softmax head cross-validated on one cohort.

    Gives each one's QWK on new patients, whether any is marked worse, and their replicates.
    """
    random, size = np.random.default_rng(seed), PATIENTS * each
    patient = np.append(np.repeat(np.arange(PATIENTS), each), PATIENTS + np.arange(1000))
    truth = shared_noise(random, patient, 0.8)
    labels, own, new = np.searchsorted(CUTS, truth), patient[:size], np.arange(size, len(patient))
    splits = ArrayCohort(truth[:size], labels[:size], own, CLASSES).splits(repeats=repeats)
    parts = [part._replace(held_out=np.append(part.held_out, new)) for part in splits.outer()]
    weights = draw_weights(labels[:size], own, 1000, seed)
    scores, actual = [], []
    for _ in range(10):
        features = shared_noise(random, patient, 0.5, WIDTH)
        features[:, :4] += 0.8 * truth[:, None]
        train = ArrayCohort(features, labels, patient, CLASSES).trainer()
        fitted = train([Fit(part, Setting(C=0.1), keep_model=False) for part in parts])
        tested = np.zeros((repeats, size), np.int64)
        for (repeat, _), part, fit in zip(splits.outer_keys, parts, fitted, strict=True):
            tested[repeat, part.held_out[: -len(new)]] = fit.output.predicted[: -len(new)]
        later = np.stack([fit.output.predicted[-len(new) :] for fit in fitted])
        scores.append(_qwk(labels[:size], own, tested, weights))
        actual.append(_qwk(labels[new], np.zeros_like(new), later, np.ones((1, 1)))[0])
    return actual, any(_worse(np.stack(scores), own)), np.stack(scores)


def refitted(each: int, trials: int) -> tuple[float, float]:
    """How often a QWK interval holds the method's mean QWK on new patients, over all cohorts, and
    how often any of ten equal methods is marked worse."""
    actual, worse, scores = zip(*(refitted_trial(s, each) for s in range(trials)), strict=True)
    truth = float(np.mean(actual))
    covered = [_covers(row, truth) for row in np.concatenate(scores)]
    return float(np.mean(covered)), float(np.mean(worse))


def interval_coverage(trials: int = 4000) -> Iterator[str]:
    """Samples a patient | the coverage of each of METRICS | and of each of OF_PROBABILITIES."""
    for each in (2, 10, 50):
        rates = (*coverage(each, trials, METRICS), *coverage(each, trials // 8, OF_PROBABILITIES))
        yield f"| {each} | {' | '.join(f'{rate:.1%}' for rate in rates)} |"


def rank_errors(trials: int = 1000) -> Iterator[str]:
    """Cohort | any of ten equal sets marked worse, by QWK | by accuracy | a worse set is marked."""
    cohorts = {f"{PATIENTS} patients × {n}": np.full(PATIENTS, n) for n in (2, 10, 50)}
    cohorts["30 patients × 2"] = np.full(30, 2)
    uneven = np.random.default_rng(0).geometric(1 / 7, PATIENTS)
    cohorts[f"{PATIENTS} patients × {uneven.min()} to {uneven.max()}"] = uneven
    for name, sizes in cohorts.items():
        rates = [marked_worse(sizes, trials, metric)[0] for metric in ("qwk", "accuracy")]
        rates.append(marked_worse(sizes, trials // 5, last_noise=1.2)[1])
        yield f"| {name} | {' | '.join(f'{rate:.1%}' for rate in rates)} |"


def refitted_rates(trials: int = 200) -> Iterator[str]:
    """Samples a patient | the coverage of QWK | any of ten equal methods marked worse."""
    for each in (2, 10):
        covered, worse = refitted(each, trials)
        yield f"| {each} | {covered:.1%} | {worse:.1%} |"


def _scores(predictions: Predictions, weights: np.ndarray, metrics: Sequence[str]) -> np.ndarray:
    if set(metrics) <= set(METRICS):
        return np.stack([one_metric(metric, predictions, weights) for metric in metrics])
    scores = weighted_scores(predictions, weights)
    return np.stack([scores[metric] for metric in metrics])


def _qwk(
    labels: np.ndarray, clusters: np.ndarray, predicted: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    stated = np.eye(CLASSES)[predicted]
    return one_metric("qwk", Predictions(labels, clusters, predicted, stated), weights)


def _covers(scores: np.ndarray, truth: float) -> bool:
    _, low, high, _ = estimate(scores, LEVEL, "")
    return low is not None and high is not None and low <= truth <= high


def _worse(scores: np.ndarray, patient: np.ndarray) -> list[bool]:
    ranks = rank_intervals(scores, LEVEL, effective_clusters(np.bincount(patient)))
    return [not rank.tied_with_best for rank in ranks]
