import sys

import numpy as np
import polars as pl
import pytest

from bench.compute.frames import matrix, read_frame, write_frame
from bench.evaluation.ensemble import fit_ensemble


def test_the_ensemble_follows_from_the_inner_predictions_and_ranks_from_the_scores(evaluated):
    copy, coral = evaluated.candidate("twin"), evaluated.candidate("coral", head="coral")
    text = evaluated.bench("submit", copy, coral).stdout
    assert "1-3 =" in text and "Ranks count 4 candidates." in text
    names = ["coral", "strong", "twin", "weak"]
    inner, outer, members = (
        pl.DataFrame(evaluated.query(f"FROM {view} ORDER BY ALL"))
        for view in ("inner_predictions", "predictions", "selections")
    )
    for (repeat, fold), stored in outer.filter(name="ensemble").group_by("repeat", "fold"):
        seen, tested = (
            [table.filter(name=name, repeat=repeat, fold=fold).sort("sample") for name in names]
            for table in (inner, outer)
        )
        arrays = [np.stack([matrix(t["probabilities"]) for t in ts]) for ts in (seen, tested)]
        ensemble = fit_ensemble(arrays[0], seen[0]["label"].to_numpy(), True)
        chosen = members.filter(procedure="ensemble", repeat=repeat, fold=fold)["name", "weight"]
        assert dict(chosen.rows()) == {names[at]: w for at, w in ensemble.members.items()}
        for column, expected in ensemble.predict(arrays[1])._asdict().items():
            np.testing.assert_allclose(stored.sort("sample")[column].to_list(), expected)
    shares = evaluated.rows("show", "ensemble", "--section", "choices")
    assert len(shares) > 1 and sum(row["share"] for row in shares) == pytest.approx(1)

    for options in ([], ["--metric", "maoe", "--weight", "patient"]):
        board = evaluated.board(*options)
        ranks = {n: (r["rank_low"], r["rank_high"], r["tied_with_best"]) for n, r in board.items()}
        assert ranks["selector"] == ranks["ensemble"] == (None, None, None)
        assert ranks["strong"] == ranks["twin"] == (1, 3, True)
        assert ranks["weak"] == (4, 4, False)
    [difference] = evaluated.rows("compare", "ensemble", "weak")
    assert difference["low"] > 0


def test_test_predictions_move_no_member_and_the_stage_needs_no_torch(evaluated):
    before = evaluated.query("FROM selections ORDER BY ALL")
    file = evaluated.folder / "leaderboard/predictions/weak/predictions.parquet"
    table = read_frame(file)
    perfect = pl.Series(np.eye(3)[table["label"]]).arr.to_list()
    write_frame(file, table.with_columns(predicted="label", probabilities=perfect))
    imports = evaluated.run(sys.executable, "-X", "importtime", "-m", "bench", "stage", "board")
    assert "scipy" in imports.stderr and " torch\n" not in imports.stderr
    assert evaluated.board()["weak"]["value"] == 1
    assert evaluated.query("FROM selections ORDER BY ALL") == before
