import tracemalloc

import numpy as np

from bench.stats import arrays
from bench.stats.bootstrap import draw_weights
from bench.stats.scoring import Predictions, weighted_scores


def test_the_replicates_are_never_all_held_as_floats(monkeypatch):
    random, count, replicates = np.random.default_rng(0), 2000, 2000
    labels, clusters = random.integers(2, size=count), np.arange(count)
    chances = random.dirichlet([1, 1], (1, count))
    predictions = Predictions(labels, clusters, chances.argmax(-1), chances, chances)
    weights = draw_weights(labels, clusters, replicates, 0)
    expected = weighted_scores(predictions, weights.astype(float))

    monkeypatch.setattr(arrays, "WEIGHTS_AT_ONCE", 30 * count)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # each thread has a block of its own
    tracemalloc.start()
    try:
        scores = weighted_scores(predictions, weights)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert weights.nbytes + peak < 3 * count * replicates
    for name, values in expected.items():
        np.testing.assert_allclose(scores[name], values, atol=1e-13, err_msg=name)
