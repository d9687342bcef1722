import numpy as np
import pytest

from bench.stats.bootstrap import draw_weights, estimate


def test_replicates_draw_whole_clusters_and_hold_every_class():
    clusters = np.repeat(np.arange(30), 3)
    labels = (clusters == 0).astype(int)  # a third of all draws lack the one cluster of class 1
    weights = draw_weights(labels, clusters, 500, seed=0)
    assert weights.shape == (501, 30)
    assert (weights[0] == 1).all()
    assert (weights.sum(1) == 30).all()
    assert (weights[:, 0] > 0).all()
    assert np.array_equal(weights, draw_weights(labels, clusters, 500, seed=0))


def test_redraws_are_capped_and_the_interval_is_then_null_with_a_reason():
    weights = draw_weights(np.arange(12), np.arange(12), 200, seed=0)
    value, low, high, reason = estimate(weights.mean(1), 0.95, "")
    assert (value, low, high) == (1, None, None)
    assert "every class" in reason


def test_an_undefined_value_is_null_with_its_reason():
    assert estimate(np.array([np.nan, 1, 2]), 0.95, "why") == (None, None, None, "why")
    assert estimate(np.array([1, np.nan, 2]), 0.95, "why") == (1, None, None, "in 1 resamples, why")


def test_bounds_are_percentiles_of_the_replicates_alone():
    assert estimate(np.append(500, np.arange(101)), 0.9, "")[:3] == pytest.approx((500, 5, 95))


def test_intervals_cover_when_a_patients_samples_agree():
    random, covered = np.random.default_rng(0), 0
    clusters = np.repeat(np.arange(67), 10)
    for trial in range(300):
        right = random.random(670) < random.beta(1.4, 0.6, 67)[clusters]  # accuracy 0.7
        weights = draw_weights(clusters % 2, clusters, 300, trial)
        _, low, high, _ = estimate(weights @ np.bincount(clusters, right) / 670, 0.95, "")
        covered += low <= 0.7 <= high
    assert 0.91 <= covered / 300 <= 0.98
