import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bench.stats.linkage import linked


@pytest.mark.parametrize("links", [0, 1, 100, 250, 1000])
def test_groups_are_scipys(links):
    first, second = np.random.default_rng(links).integers(300, size=(2, links))
    graph = coo_array((np.ones(links), (first, second)), (300, 300))
    expected = connected_components(graph, directed=False)[1]
    assert np.array_equal(linked(300, first, second), expected)
