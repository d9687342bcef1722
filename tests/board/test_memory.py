from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from bench.board import memory, resampling, summaries
from bench.board.building import build_tables
from bench.board.entrants import fixed_entrant
from bench.board.memory import ARRAYS, Memory
from bench.board.resampling import Resampler
from bench.board.summaries import Summaries
from bench.spec.params import Params
from bench.workspace.layout import Workspace
from bench.workspace.standings import Standings


@pytest.fixture(scope="module")
def standings(evaluated_once):
    standings = Standings(Workspace(evaluated_once), remember=False)
    standings.params = edited(standings.params, "statistics", replicates=200)
    return standings


def edited(params, section, **changes):
    settings = params.model_dump()
    return Params.model_validate(settings | {section: settings[section] | changes})


def test_one_more_candidate_redoes_only_its_own_statistics(standings, tmp_path, monkeypatch):
    def board(candidates, folder):
        resampler = Resampler(standings.audited.tested, standings.params.statistics, folder, 1)
        return build_tables(candidates, resampler, standings.params)[0]

    strong, weak = standings.candidates
    expected = board([strong, weak], None)
    board([strong], tmp_path)
    summarised, resampled = [], Counter()
    summarise, scores = summaries.summarise, resampling.weighted_scores
    monkeypatch.setattr(
        summaries, "summarise", lambda e, *rest: summarised.append(e.name) or summarise(e, *rest)
    )
    monkeypatch.setattr(
        resampling,
        "weighted_scores",
        lambda p, *rest: resampled.update([p.probabilities.tobytes()]) or scores(p, *rest),
    )
    assert board([strong, weak], tmp_path) == expected
    assert summarised == ["selector", "ensemble", "weak"]
    own = {
        each.name: np.array(
            each.results.predictions.sort("repeat", "sample")["probabilities"].to_list()
        )
        for each in standings.candidates
    }
    assert resampled[own["strong"].tobytes()] == 0
    assert resampled[own["weak"].tobytes()] == 2  # by sample and by patient

    resampled.clear()
    assert board([strong, weak], tmp_path) == expected
    assert not resampled
    board([], tmp_path)
    assert not list(tmp_path.iterdir())


def test_with_no_memory_each_row_is_resampled_once_on_one_blas_thread(standings, monkeypatch):
    threads, scores = [], resampling.weighted_scores

    def watched(*arguments):
        pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
        threads.append(max((pool["num_threads"] for pool in pools), default=1))
        return scores(*arguments)

    monkeypatch.setattr(resampling, "weighted_scores", watched)
    with threadpool_limits(2, "blas"):
        tables, _ = build_tables(standings.candidates, standings.resampler, standings.params)
    assert threads == [1] * 2 * len(tables["entries"])  # by sample and by patient


def in_table(field, **columns):
    return lambda given: {
        "entrant": replace(
            given["entrant"], **{field: getattr(given["entrant"], field).with_columns(**columns)}
        )
    }


def in_entrant(**changes):
    return lambda given: {"entrant": replace(given["entrant"], **changes)}


def in_samples(**columns):
    return lambda given: {"samples": given["samples"].with_columns(**columns)}


def in_params(section, **changes):
    return lambda given: {"params": edited(given["params"], section, **changes)}


EDITS = {
    "predicted": in_table("predictions", predicted=2 - pl.col("predicted")),
    "probabilities": in_table("predictions", probabilities=pl.col("probabilities").list.reverse()),
    "calibrated": in_table("predictions", calibrated=pl.col("calibrated").list.reverse()),
    "temperature": in_table("predictions", temperature=7.0),
    "fold": in_table("predictions", fold=4 - pl.col("fold")),
    "choice": in_table("choices", choice=pl.lit("other")),
    "name": in_entrant(name="other"),
    "flags": in_entrant(flags=["a flag"]),
    "provenance": in_entrant(provenance={"other": 1}),
    "label": in_samples(label=2 - pl.col("label")),
    "component": in_samples(component="sample"),
    "patient": in_samples(patient=pl.col("sample").str.slice(0, 3)),
    "site": in_samples(site=pl.col("patient").str.slice(0, 2)),
    "seed": in_params("statistics", seed=1),
    "replicates": in_params("statistics", replicates=201),
    "level": in_params("statistics", level=0.8),
    "classes": in_params("cohort", classes=["a", "b", "c"]),
    "nominal": in_params("cohort", nominal=True),
}


@pytest.mark.parametrize("edit", EDITS)
def test_no_edit_brings_back_an_old_statistic(standings, tmp_path_factory, edit):
    def tables(folder, entrant, samples, params):
        resampler = Resampler(samples, params.statistics, folder, 1)
        scores = resampler.by_weight(entrant.name, entrant.predictions)
        return Summaries(resampler, params).of(entrant, scores)

    given = {
        "entrant": fixed_entrant(standings.candidates[1]),
        "samples": standings.audited.tested,
        "params": standings.params,
    }
    folder = tmp_path_factory.getbasetemp() / "remembered"
    before, changed = tables(folder, **given), given | EDITS[edit](given)
    assert before != tables(folder, **changed) == tables(None, **changed)


def recalled(folder, value):
    arrays = Memory(folder, "").recall([b"input"], lambda: {"a": np.full(3, value)}, ARRAYS)
    return arrays["a"].tolist()


def test_any_damage_to_an_entry_is_noticed(tmp_path):
    recalled(tmp_path, 1.0)
    [file] = tmp_path.iterdir()
    whole = file.read_bytes()
    assert recalled(tmp_path, 2.0) == [1, 1, 1]
    for at in range(0, len(whole), 7):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            file.write_bytes(damaged)
            assert recalled(tmp_path, 2.0) == [2, 2, 2]


def test_other_code_or_another_numpy_remembers_nothing(tmp_path, monkeypatch):
    source = tmp_path / "bench" / "board" / "memory.py"
    source.parent.mkdir(parents=True)
    source.touch()
    monkeypatch.setattr(memory, "__file__", str(source))
    monkeypatch.setattr(memory, "program", memory.program.__wrapped__)
    assert recalled(tmp_path, 1.0) == recalled(tmp_path, 0.0)
    source.write_text("edited = True")
    assert recalled(tmp_path, 2.0) == [2, 2, 2]
    monkeypatch.setattr(np, "__version__", "0")
    assert recalled(tmp_path, 3.0) == [3, 3, 3]


def test_a_folder_that_cannot_be_written_costs_only_time(tmp_path):
    (tmp_path / "file").touch()
    assert recalled(tmp_path / "file" / "folder", 1.0) == [1, 1, 1]
