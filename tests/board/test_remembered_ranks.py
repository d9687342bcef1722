from functools import partial

import numpy as np

from bench.board.memory import ARRAY, Memory
from bench.stats import ranks


def test_one_more_row_pairs_only_its_own_block_and_no_edit_is_missed(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    scores = np.linspace(0, 9, 70)[:, None] + random.normal(size=(70, 201))
    recall = partial(Memory(tmp_path, "").recall, encoding=ARRAY)
    ranks.rank_intervals(scores[:-1], 0.95, 50, recall)
    paired, block = [], ranks._largest_in_block
    monkeypatch.setattr(
        ranks, "_largest_in_block", lambda e, s: paired.append(len(s)) or block(e, s)
    )
    remembered = ranks.rank_intervals(scores, 0.95, 50, recall)
    assert paired == [70 % ranks.BLOCK]
    assert remembered == ranks.rank_intervals(scores, 0.95, 50)

    errors, spread = scores[:, 1:] - scores[:, :1], np.ones((70, 70))
    for row in (0, 31, 32, 69):
        for edited, at in ((errors, row), (spread, ([row, 40], [40, row]))):
            edited[at] *= 3 if edited is errors else 0.1
            every_pair = (np.abs(errors[:, None] - errors) / spread[..., None]).max((0, 1))
            np.testing.assert_allclose(
                ranks._largest_errors(errors, spread, recall), every_pair, rtol=1e-5
            )
