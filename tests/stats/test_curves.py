import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from bench.stats import curves


@pytest.mark.parametrize("distinct", [1, 2, 7, 8, 9, 16, 17, 500])
def test_areas_equal_scikit_learn_across_runs_and_blocks(distinct, monkeypatch):
    random = np.random.default_rng(distinct)
    positive = np.arange(1200) < 600
    # Negatives lie above, among, on and below the positives' scores.
    scores = np.where(
        positive, np.arange(1200) % distinct, random.integers(-2, 2 * distinct + 2, 1200) / 2
    )
    clusters, shares = random.permutation(1200) % 40, random.uniform(0.1, 1, 1200)
    weights = random.poisson(1, (100, 40)).astype(float)
    at_once = curves.curve_areas(positive, scores, clusters, shares, weights)
    monkeypatch.setattr(curves, "CELLS_IN_CACHE", 1)
    areas = curves.curve_areas(positive, scores, clusters, shares, weights)
    np.testing.assert_allclose(areas, at_once, atol=1e-13)
    for row in (0, 31, 32, 99):
        by = {"sample_weight": weights[row, clusters] * shares}
        expected = [
            each(positive, scores, **by) for each in (roc_auc_score, average_precision_score)
        ]
        assert [each[row] for each in areas] == pytest.approx(expected, abs=1e-12)


def test_a_weighting_without_a_side_has_no_area():
    positive, scores = np.array([True, False]), np.array([0.9, 0.1])
    weights = np.array([[1.0, 1], [0, 2], [2, 0]])
    auroc, auprc = curves.curve_areas(positive, scores, np.arange(2), np.ones(2), weights)
    np.testing.assert_array_equal(auroc, [1, np.nan, np.nan])
    np.testing.assert_array_equal(auprc, [1, np.nan, 1])
