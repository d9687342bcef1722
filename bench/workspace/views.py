"""The SQL views of a workspace. Each exists as soon as its stage has run."""

import contextlib
from pathlib import Path

from bench.board.query import Answer, parquet, run_query
from bench.board.schema import sql_text
from bench.compute.files import read_json
from bench.compute.frames import frame_notes
from bench.evaluation.results import CURVES, INNER_PREDICTIONS, INNER_SCORES, PREDICTIONS
from bench.workspace.current_results import board_follows, current_runs
from bench.workspace.layout import Workspace

_PREDICTION = "sample, patient, label, predicted, score, probabilities"
_OF_CANDIDATES = {
    "predictions": (PREDICTIONS, f"name, repeat, fold, {_PREDICTION}, calibrated, temperature"),
    "inner_predictions": (INNER_PREDICTIONS, f"name, repeat, fold, inner_fold, {_PREDICTION}"),
    "inner_scores": (INNER_SCORES, "name, repeat, fold, settings, score, macro_f1, chosen"),
    "learning_curves": (
        CURVES,
        "name, repeat, fold, inner_fold, epoch, training_loss, validation_nll",
    ),
}


def query(workspace: Workspace, sql: str) -> Answer:
    # Relative paths, since DuckDB would read `[` or `*` in the workspace's own as a pattern.
    with contextlib.chdir(workspace.root):
        return run_query(sql, *_views(Workspace(Path())))


def _views(workspace: Workspace) -> tuple[dict[str, str], list[Path], Path | None]:
    """Results from earlier labels, splits, features or settings are left out."""
    files: list[Path] = []

    def source(*paths: Path) -> str:
        for path in paths:
            frame_notes(path)  # DuckDB would read a damaged or newer file as it is
        files.extend(paths)
        return parquet(*paths)

    stored = {"manifest": workspace.manifest, "splits": workspace.splits}
    views = {name: f"FROM {source(file)}" for name, file in stored.items() if file.exists()}
    if workspace.copy_pairs.exists():
        pairs = source(workspace.copy_pairs)
        views["near_duplicates"] = f"SELECT * EXCLUDE (pixels, other_pixels) FROM {pairs}"
    if not workspace.audit.exists():
        return views, files, None
    split_hash = read_json(workspace.audit)["split_hash"]
    runs = current_runs(workspace, split_hash)
    current = {run.slug: name for name, run in runs.items()}
    if not current:
        return views, files, None
    pairs = ", ".join(f"({sql_text(slug)}, {sql_text(name)})" for slug, name in current.items())
    names = f"(VALUES {pairs}) AS names(slug, name)"
    for view, (file, columns) in _OF_CANDIDATES.items():
        tables = source(*(run.results.checked(file) for run in runs.values()))
        views[view] = f"SELECT {columns} FROM {tables} JOIN {names} USING (slug)"
    if not board_follows(workspace, runs, split_hash):
        return views, files, None
    columns = _OF_CANDIDATES["predictions"][1]
    views["predictions"] += (
        f" UNION ALL SELECT {columns} FROM {source(workspace.procedure_predictions)}"
    )
    views["selections"] = (
        f"SELECT procedure, repeat, fold, name, weight FROM {source(workspace.selections)}"
    )
    views["metrics"] = "FROM board.entries JOIN board.metrics USING (name)"
    views |= {table: f"FROM board.{table}" for table in ("sites", "gaps")}
    return views, files, workspace.board
