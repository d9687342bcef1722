from itertools import combinations

import numpy as np
import pytest
from scipy.stats import norm, studentized_range, t

from bench.stats.ranks import effective_clusters, rank_intervals
from benchmarks import error_rates


def noisy(values, replicates=2000, seed=0):
    errors = np.random.default_rng(seed).normal(size=(len(values), 1 + replicates))
    errors[:, 0] = 0
    return np.array(values, float)[:, None] + errors


@pytest.mark.parametrize("seed", range(4))
def test_ranks_equal_a_loop_over_pairs(seed):
    random = np.random.default_rng(seed)
    scores = random.normal(size=(8, 8)) @ noisy([0] * 8, 500, seed) + random.normal(0, 12, (8, 1))
    pairs = {(a, b): scores[a] - scores[b] for a, b in combinations(range(8), 2)}
    errors = {pair: np.sqrt(np.mean((d[1:] - d[0]) ** 2)) for pair, d in pairs.items()}
    largest = np.max([abs(d[1:] - d[0]) / errors[pair] for pair, d in pairs.items()], 0)
    critical = t.isf(norm.sf(np.quantile(largest, 0.95)), 19) * (20 / 19) ** 0.5
    low, high = [1] * 8, [8] * 8
    for pair, d in pairs.items():
        if abs(d[0]) > critical * errors[pair]:
            better, worse = pair if d[0] > 0 else pair[::-1]
            low[worse] += 1
            high[better] -= 1
    ranks = rank_intervals(scores, 0.95, 20)
    assert max(low) > 1
    assert [rank[1:] for rank in ranks] == [(a, b, a == 1) for a, b in zip(low, high, strict=True)]
    assert all(rank.rank_low <= rank.rank <= rank.rank_high for rank in ranks)


@pytest.mark.parametrize("rows", [2, 10, 300])
def test_independent_rows_are_separated_at_tukeys_distance(rows):
    distance = studentized_range.ppf(0.95, rows, np.inf)
    for share, tied in ((0.93, True), (1.07, False)):
        ranks = rank_intervals(noisy([share * distance] + [0] * (rows - 1)), 0.95, 1e6)
        assert {rank.tied_with_best for rank in ranks[1:]} == {tied}


def test_copies_tie_and_constant_scores_differ():
    best, poor = noisy([20, 0])
    ranks = rank_intervals(np.stack([best, best, best + 1e-9, poor]), 0.95, 67)
    assert [rank[1:] for rank in ranks] == [(1, 3, True)] * 3 + [(4, 4, False)]
    assert ranks[0].rank == ranks[1].rank
    constant = np.repeat([[1.0], [1.0], [0.0]], 100, 1)
    assert rank_intervals(constant, 0.95, 67) == [(1, 1, 2, True)] * 2 + [(3, 3, 3, False)]


def test_what_is_undefined_is_never_called_worse():
    scores = noisy([40, 20, 0, np.nan])
    scores[2, 5] = np.nan
    expected = [(1, 1, 2, True), (2, 2, 3, False), (3, 1, 3, True), (None,) * 4]
    assert rank_intervals(scores, 0.95, 67) == expected
    for ranks in (rank_intervals(scores[:2, :1], 0.95, 67), rank_intervals(scores[:2], 0.95, 1)):
        assert ranks == [(1, 1, 2, True), (2, 1, 2, True)]


def test_uneven_clusters_count_for_fewer():
    assert effective_clusters(np.full(30, 7.0)) == pytest.approx(30)
    assert effective_clusters(np.array([1000.0, 1, 1])) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("each", [2, 10, 50])
def test_intervals_cover_at_the_studys_size(each):
    rates = error_rates.coverage(each, 600, ["qwk", "balanced_accuracy"], replicates=500)
    assert rates == pytest.approx(0.95, abs=0.03)  # 600 trials have a standard error of 0.009


def test_equal_predictions_are_seldom_marked_worse_and_poor_ones_are():
    assert error_rates.marked_worse(np.full(67, 2), 300)[0] <= 0.05
    assert error_rates.marked_worse(np.full(67, 10), 30, last_noise=1.5)[1] > 0.8


def test_refitted_models_are_mostly_covered():
    covered, worse = error_rates.refitted(2, 6)
    assert covered > 0.75 and worse < 0.5
