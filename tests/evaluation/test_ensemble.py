import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn.metrics import balanced_accuracy_score, cohen_kappa_score, log_loss

from bench.evaluation.ensemble import fit_ensemble
from bench.evaluation.tempering import HOTTEST, best_temperature, tempered
from benchmarks.error_rates import fixed_predictions
from benchmarks.small_cohorts import draw_subset


def candidates(noises, samples=300, seed=0):
    sets = fixed_predictions(np.random.default_rng(seed), np.arange(samples), noises)
    return np.concatenate([each.probabilities for each in sets]), sets[0].labels


@pytest.mark.parametrize("ordered", [True, False])
def test_members_equal_a_plain_greedy_search(ordered):
    inner, labels = candidates([0.5, 0.6, 0.7, 1, 3])

    def fit(chosen):
        pair = inner[chosen].mean(0), np.eye(3)[labels]
        pair = [each.cumsum(1) if ordered else each for each in pair]
        return np.corrcoef([(each - each.mean(0)).ravel() for each in pair])[0, 1]

    chosen, eligible = [], [at for at in range(5) if fit([at]) >= fit([0]) / 2]
    assert eligible == [0, 1, 2, 3]
    for _ in range(10):
        chosen.append(max(eligible, key=lambda at: fit([*chosen, at])))
    ensemble = fit_ensemble(inner, labels, ordered)
    assert ensemble.members == {at: chosen.count(at) / 10 for at in chosen}
    only_members = {at: inner[at] for at in chosen}
    np.testing.assert_allclose(ensemble.predict(only_members).probabilities, inner[chosen].mean(0))


def test_it_beats_every_equal_member_on_new_samples():
    both, labels = candidates([0.8] * 5, 3000)
    predicted = fit_ensemble(both[:, :90], labels[:90], True).predict(both[:, 90:]).predicted
    ours, *theirs = (
        cohen_kappa_score(labels[90:], each, weights="quadratic")
        for each in (predicted, *both[:, 90:].argmax(-1))
    )
    assert ours > max(theirs) + 0.08


@pytest.mark.parametrize("ordered", [True, False])
def test_a_timid_perfect_candidate_is_not_drowned_by_poor_ones(ordered):
    poor, labels = candidates([1.5] * 40)
    timid = softmax(np.eye(3)[labels], axis=1)
    inner = np.concatenate([poor, [timid, timid]])
    ensemble = fit_ensemble(inner, labels, ordered)
    assert ensemble.members == {40: 1}
    assert (ensemble.predict(inner).predicted == labels).all()
    assert ensemble.temperature == 1


@pytest.mark.parametrize("ordered", [True, False])
def test_constant_candidates_and_absent_classes_give_a_valid_class(ordered):
    inner = np.tile([0.2, 0.8, 0], (2, 10, 1))
    result = fit_ensemble(inner, np.array([0] * 2 + [1] * 8), ordered).predict(inner)
    assert set(result.predicted) == {1}
    np.testing.assert_allclose(result.calibrated, inner[0], atol=1e-6)


def test_a_rare_nominal_class_is_favoured():
    random = np.random.default_rng(0)
    labels = (random.random(4000) < 0.1).astype(int)
    odds = 1.5 * random.normal(1.5 * labels) - 1.125 + np.log(1 / 9)
    inner = softmax(np.stack([0 * odds, odds], 1), axis=1)[None]
    predicted = fit_ensemble(inner, labels, False).predict(inner).predicted
    ours, plain = (balanced_accuracy_score(labels, p) for p in (predicted, inner[0].argmax(1)))
    assert ours > plain + 0.05


def test_the_temperature_minimises_the_log_loss():
    [calibrated], labels = candidates([0.8], 2000)
    sharp = calibrated**3 / (calibrated**3).sum(1, keepdims=True)
    best = minimize_scalar(
        lambda t: log_loss(labels, softmax(np.log(sharp) / t, axis=1)), bounds=(1, 9)
    )
    assert best_temperature(sharp, labels) == pytest.approx(best.x, rel=0.02)
    np.testing.assert_allclose(tempered(sharp, 3), calibrated, atol=1e-4)
    assert best_temperature(sharp, 2 - labels) == HOTTEST


def test_a_subset_has_the_studys_size():
    patients = np.repeat(np.arange(200), 3)
    rows = draw_subset(patients % 4, patients, 0)
    assert (len(set(rows)), len(set(patients[rows]))) == (113, 67)
    assert np.bincount(patients[rows]).max() == 2


@pytest.mark.parametrize("ordered", [True, False])
def test_flat_noise_gets_no_weight(ordered):
    good, labels = candidates([0.5], 90)
    noise = softmax(np.random.default_rng(0).normal(0, 0.02, (5, 90, 3)), axis=-1)
    assert fit_ensemble(np.concatenate([noise, good]), labels, ordered).members == {5: 1}


def test_classes_do_not_depend_on_how_timid_a_candidate_is():
    bold, labels = candidates([0.5])
    first, second = (
        fit_ensemble(each, labels, True).predict(each).predicted for each in (bold, 0.3 + bold / 10)
    )
    assert (first == second).all()
