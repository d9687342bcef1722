"""Which stored results belong together. A partial or killed run leaves some that do not."""

import contextlib

from bench.board.reading import Board
from bench.compute.formats import DamagedError, NewerFormatError
from bench.compute.frames import frame_notes
from bench.evaluation.results import PREDICTIONS
from bench.spec.errors import BenchError
from bench.workspace.layout import Workspace
from bench.workspace.registry import Registry
from bench.workspace.runs import Run


def current_runs(workspace: Workspace, split_hash: str) -> dict[str, Run]:
    """By name, the candidates whose results follow from the stored splits, features, settings."""
    runs = {}
    known: dict[str, str] = {}
    for slug, each in Registry.load(workspace).candidates.items():
        with contextlib.suppress(FileNotFoundError):
            run = Run(workspace, slug)
            if run.results.record.items() >= run.input_hashes(split_hash, known).items():
                run.results.checked(PREDICTIONS)
                runs[each.name] = run
    return runs


def board_follows(workspace: Workspace, runs: dict[str, Run], split_hash: str) -> bool:
    """Whether the board and its procedures were built from these results, or from some of them."""
    try:
        provenance = Board(workspace.board).table("provenance")
        files = workspace.procedure_predictions, workspace.selections
        if any(frame_notes(file)["split_hash"] != split_hash for file in files):
            return False
    except (DamagedError, NewerFormatError):
        raise
    except (BenchError, FileNotFoundError):
        return False
    keys = ("split_hash", "features_hash", "settings_hash")
    built: dict[str, dict[str, str]] = {}
    for row in provenance:
        if row["key"] in keys:
            built.setdefault(row["name"], {})[row["key"]] = row["value"]
    current = {tuple(run.results.record[key] for key in keys) for run in runs.values()}
    return current >= {tuple(map(each.get, keys)) for each in built.values() if keys[1] in each}
