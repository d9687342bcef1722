import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.multitest import multipletests

from bench.stats.bootstrap import draw_weights
from bench.stats.calibration import perfect_ece, probability_scores
from bench.stats.comparison import holm, paired_p
from bench.stats.scoring import Predictions, weighted_scores


@given(st.lists(st.floats(0, 1).map(lambda p: round(p**3, 3)), min_size=1, max_size=12))
def test_holm_equals_statsmodels(p_values):
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1].tolist())


def test_a_p_value_is_never_zero_and_equal_rows_never_differ():
    assert paired_p(np.ones(2000)) == 2 / 2000
    assert paired_p(np.zeros(2000)) == 1
    assert paired_p(np.ones(1)) is None
    assert holm([None, 0.01]) == [None, 0.02]


def test_equally_good_predictions_differ_in_about_one_trial_in_twenty():
    random, trials, rejected = np.random.default_rng(0), 600, 0
    clusters = np.arange(113) % 67
    for trial in range(trials):
        labels = random.choice(3, 113, p=[0.5, 0.22, 0.28])
        weights, shared = draw_weights(labels, clusters, 400, trial), random.normal(0, 0.4, 113)
        scores = []
        for _ in range(2):
            noise = shared + random.normal(0, 0.4, 67)[clusters] + random.normal(0, 0.3, 113)
            predicted = np.rint(labels + noise).clip(0, 2).astype(int)[None]
            given = Predictions(labels, clusters, predicted, np.eye(3)[predicted])
            scores.append(weighted_scores(given, weights)["qwk"])
        rejected += paired_p(scores[0] - scores[1]) < 0.05
    print(f"rejected in {rejected / trials:.1%} of {trials} trials")
    assert 0.03 <= rejected / trials <= 0.075


def test_perfect_ece_is_what_labels_drawn_from_the_probabilities_show():
    random = np.random.default_rng(0)
    chances, ones = random.dirichlet([1, 1, 1], 113), np.ones(113)
    drawn = (random.multinomial(1, chances).argmax(1) for _ in range(500))
    shown = [probability_scores(y, chances, np.arange(113), ones, ones[None])["ece"] for y in drawn]
    assert perfect_ece(chances[None], 0) == pytest.approx(np.mean(shown), abs=0.006)
    assert perfect_ece(np.tile(chances, (1, 100, 1)), 0) < np.mean(shown) / 8
