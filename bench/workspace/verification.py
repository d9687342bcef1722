"""`bench verify`: works every stored number out again from the files beneath it."""

import json
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from bench.board.building import build_tables, headline_metrics
from bench.board.reading import Board
from bench.compute.files import read_json
from bench.compute.frames import frame_notes, matrix, read_frame
from bench.compute.progress import track
from bench.evaluation import results
from bench.evaluation.candidate import with_calibration
from bench.evaluation.inner_scores import inner_scores
from bench.features.bags import Chosen
from bench.spec.errors import BenchError
from bench.splits.checks import Check, verdict
from bench.workspace.freshness import changes_since
from bench.workspace.layout import Workspace
from bench.workspace.runs import Run
from bench.workspace.stages.board import procedure_tables, summaries
from bench.workspace.stages.evaluate import focus_predictions
from bench.workspace.stages.explain import measure
from bench.workspace.stages.robustness import predict_all
from bench.workspace.stages.splits import audit_stored
from bench.workspace.standings import Standings
from bench.workspace.stored_files import draw_attention, is_whole, stored_files

_KEY = ["repeat", "fold", "sample"]


def verify(workspace: Workspace) -> list[Check]:
    if broken := [file for file in stored_files(workspace) if not is_whole(workspace, file)]:
        for file in broken:
            draw_attention(file)
        names = [workspace.stored_path(file) for file in broken]
        return [verdict("files", "fail", names, "damaged, until `dvc repro` gets it back", "")]
    leaks = [check.check for check in audit_stored(workspace) if check.status == "fail"]
    checks = [verdict("audit", "fail", leaks, "see `bench audit`", "the stored splits pass")]
    if leaks:
        return checks
    board = Board(workspace.board)
    changes = list(changes_since(workspace, board.facts))
    checks.append(verdict("current", "fail", changes, "changed since", "the inputs are unchanged"))
    standings, splits = Standings(workspace, remember=False), read_frame(workspace.splits)
    labelled = splits.join(standings.audited.samples.select("sample", "patient", "label"), "sample")
    tests: dict[str, tuple[Callable[[Run], bool], str]] = {
        "provenance": (_traced, "each file carries its split hash and record"),
        "coverage": (
            lambda run: _covers(run, labelled),
            "each test sample is predicted once in each repeat, in its test fold",
        ),
        "features": (
            lambda run: all(store.is_intact() for store in run.stores()),
            "each shard has the hash in its name",
        ),
        "models": (_models_agree, "the fold models give the stored predictions"),
        "inner_scores": (_inner_scores_agree, "the inner predictions give the chosen scores"),
        "calibration": (_calibration_agrees, "the inner predictions give the temperatures"),
        "analyses": (
            lambda run: _analyses_agree(workspace, standings, run),
            "the fold models give the focus, robustness and attention results",
        ),
    }
    failed: dict[str, list[str]] = {name: [] for name in tests}
    for slug, run in track(standings.runs.items(), len(standings.runs), "Verifying"):
        for name, (test, _) in tests.items():
            if not _passes(test, run):
                failed[name].append(standings.registry.candidates[slug].name)
    checks += [
        verdict(name, "fail", failed[name], "does not hold for", tests[name][1]) for name in tests
    ]
    try:
        differing = list(_board_differences(workspace, standings, board))
    except (BenchError, OSError, ValueError) as error:
        differing = [str(error)]
    clean = "the predictions give every number on the board"
    return [*checks, verdict("board", "fail", differing, "differs in", clean)]


def _passes(test: Callable[[Run], bool], run: Run) -> bool:
    try:
        return test(run)
    # A damaged file can fail in any way, and each is a finding.
    except Exception:
        return False


def _traced(run: Run) -> bool:
    files = run.results.folder.glob("*.parquet")
    notes = [frame_notes(file) for file in files]
    return all(json.loads(note["provenance"]) == run.results.record for note in notes)


def _covers(run: Run, labelled: pl.DataFrame) -> bool:
    inner = read_frame(run.results.folder / results.INNER_PREDICTIONS)
    for table, expected, more in (
        (run.results.predictions, labelled.filter(role="test"), []),
        (inner, labelled.drop_nulls("inner_fold"), ["inner_fold"]),
    ):
        columns = [*_KEY, "patient", "label", *more]
        if not table[columns].sort(_KEY).equals(expected[columns].sort(_KEY)):
            return False
    return True


def _models_agree(run: Run) -> bool:
    stored = run.results.predictions.sort(_KEY)
    place = {sample: at for at, sample in enumerate(stored["sample"].unique())}
    bags = run.bags(list(place))  # once, and not for each fold
    again = run.models.predict(stored[_KEY], lambda ids: Chosen(bags, [place[i] for i in ids]))
    # A fine-tuned backbone runs in float32, whose rounding depends on the batch.
    close = partial(np.allclose, atol=1e-4 if run.candidate.finetune else 1e-8)
    alike = [close(matrix(stored[c]), matrix(again[c])) for c in ("probabilities", "logits")]
    same = stored["predicted"].equals(again["predicted"])
    return all(alike) and same and close(stored["score"], again["score"])


def _inner_scores_agree(run: Run) -> bool:
    inner = read_frame(run.results.folder / results.INNER_PREDICTIONS)
    for (repeat, fold), tried in run.results.inner_scores.group_by("repeat", "fold"):
        parts = inner.filter(repeat=repeat, fold=fold).partition_by("inner_fold")
        pairs = [(part["label"].to_numpy(), part["predicted"].to_numpy()) for part in parts]
        again = inner_scores(pairs, run.classes, run.told["metric"])
        [chosen] = tried.filter("chosen").select("score", "macro_f1").rows()
        if not np.allclose(chosen, again) or chosen != max(tried["score", "macro_f1"].rows()):
            return False
    return True


def _calibration_agrees(run: Run) -> bool:
    stored = run.results.predictions
    inner = read_frame(run.results.folder / results.INNER_PREDICTIONS)
    again = with_calibration(stored, inner, run.models.head.link)
    return np.allclose(matrix(stored["calibrated"]), matrix(again["calibrated"]), atol=1e-4)


def _analyses_agree(workspace: Workspace, standings: Standings, run: Run) -> bool:
    asked = standings.registry.candidates[run.slug].analyses
    focus = focus_predictions(run, run.models, standings.audited)
    tables = {} if focus is None else {run.results.folder / results.FOCUS: focus}
    if "robustness" in asked:
        tables[workspace.robustness_file(run.slug)] = predict_all(run)
    if "explain" in asked:
        tables[workspace.explained_samples(run.slug)] = measure(workspace, run, draw=False)
    return all(
        _same(table.to_dicts(), read_frame(file).select(table.columns).to_dicts())
        for file, table in tables.items()
    )


def _board_differences(workspace: Workspace, standings: Standings, board: Board) -> Iterator[str]:
    tables, procedures = build_tables(standings.candidates, standings.resampler, standings.params)
    for table, rows in tables.items():
        if not _same(rows, board.table(table)):
            yield table
    if not _same(headline_metrics(tables, board.facts), read_json(workspace.metrics)):
        yield workspace.metrics.name
    for file, frame in procedure_tables(workspace, procedures).items():
        if not (file.exists() and frame.equals(read_frame(file))):
            yield file.name
    for file, text in summaries(workspace, board, standings, procedures).items():
        if not (file.exists() and file.read_text("utf-8") == text):
            yield workspace.stored_path(file)


def _same(ours: Any, stored: Any) -> bool:
    if isinstance(ours, list):
        return len(ours) == len(stored) and all(map(_same, ours, stored))
    if isinstance(ours, dict) and isinstance(stored, dict):
        return all(_same(ours.get(key), stored.get(key)) for key in ours | stored)
    if isinstance(ours, float) and isinstance(stored, float):
        return math.isclose(ours, stored, abs_tol=1e-9)
    return ours == stored
