"""Undoes a submit that fails, is interrupted or is killed."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.compute.files import read_json, write_bytes, write_json
from bench.compute.progress import say
from bench.spec.errors import BenchError
from bench.workspace import pipeline
from bench.workspace.dvc_start import mend_dvc_files
from bench.workspace.layout import Workspace
from bench.workspace.registry import Registry, spare_registry
from bench.workspace.turns import if_free, turn

# Set for the stages that a submit runs.
SUBMITTING = "BENCH_SUBMITTING"
_INTENDED, _ABSENT = "intended.json", "absent.json"


@contextmanager
def sole_writer(workspace: Workspace, finish_killed: bool = False) -> Iterator[None]:
    """Waits until no other command or DVC run is changing the workspace.

    A killed submit is undone, unless the caller is about to finish it.
    """
    with turn(workspace.registry_lock, "another `bench` command in this workspace"):
        pipeline.wait_for_turn(workspace)
        mend_dvc_files(workspace)
        if finish_killed and workspace.before_submit.exists():
            _discard(workspace)
        _undo_killed(workspace)
        yield


def register_and_run(workspace: Workspace, registry: Registry, *targets: str) -> None:
    """Saves the registry and reproduces `targets`, or leaves everything as it was.

    The copies are on disk, so the next command can undo a submit that was killed outright.
    """
    scratch = workspace.before_submit.with_suffix(".scratch")
    shutil.rmtree(scratch, ignore_errors=True)
    absent = [file.name for file in _guarded(workspace) if not file.exists()]
    for file in _guarded(workspace):
        if file.name not in absent:
            write_bytes(scratch / file.name, file.read_bytes())
    write_json(scratch / _ABSENT, absent)
    write_json(scratch / _INTENDED, registry.stored())
    scratch.rename(workspace.before_submit)
    try:
        registry.save(workspace)
        if targets and not pipeline.reproduce(workspace, *targets, **{SUBMITTING: "1"}):
            raise BenchError("The pipeline failed; the cause is above.")
    except BaseException:
        _restore(workspace)
        say("The registry and the board are as they were.")
        raise
    _discard(workspace)


def recover(workspace: Workspace) -> None:
    """For commands that only read: undoes a killed submit, and never waits for a live one."""
    if workspace.before_submit.exists():
        with if_free(workspace.registry_lock) as free:
            if free and not pipeline.is_running(workspace):
                _undo_killed(workspace)


def accept_killed(workspace: Workspace) -> None:
    """A plain `dvc repro` takes over what a killed submit began, which is then not undone."""
    if SUBMITTING not in os.environ and workspace.before_submit.exists():
        with if_free(workspace.registry_lock) as free:
            if free and workspace.before_submit.exists():
                _discard(workspace)


def drop_unregistered(workspace: Workspace) -> None:
    """Removes results of no candidate. Features stay cached, but no longer count as finished."""
    registry = Registry.load(workspace)
    for results in (workspace.predictions, workspace.explanations, workspace.controls):
        for folder in results.glob("*/"):
            if folder.name not in registry.candidates:
                shutil.rmtree(folder)
    for file in workspace.robustness.glob("*.parquet"):
        if file.stem not in registry.candidates:
            file.unlink()
    for folder in workspace.features.glob("*/"):
        if folder.name not in registry.feature_sets:
            from bench.features.store import FeatureStore

            FeatureStore(folder).forget_samples()


def _undo_killed(workspace: Workspace) -> None:
    if not workspace.before_submit.exists():
        return
    intended = (workspace.before_submit / _INTENDED).read_bytes()
    half_undone = not (workspace.before_submit / workspace.registry.name).exists()
    if half_undone or intended == workspace.registry.read_bytes():
        _restore(workspace)
        say("Undid a submit that did not finish.")
    else:  # git or the user has put another registry there since
        _discard(workspace)


def _restore(workspace: Workspace) -> None:
    """By renaming, which a full disk allows. If it is killed, it can begin again."""
    absent = read_json(workspace.before_submit / _ABSENT)
    for file in _guarded(workspace):
        if file.name in absent:
            file.unlink(missing_ok=True)
        elif (copy := workspace.before_submit / file.name).exists():
            file.parent.mkdir(exist_ok=True)
            copy.replace(file)
    drop_unregistered(workspace)
    _discard(workspace)


def _discard(workspace: Workspace) -> None:
    """Renamed first: half a set of copies would read as an undoing that had begun."""
    shutil.rmtree(workspace.before_submit.rename(workspace.before_submit.with_suffix(".scratch")))


def _guarded(workspace: Workspace) -> list[Path]:
    return [
        workspace.registry,
        spare_registry(workspace),
        workspace.pipeline_lock,
        workspace.board,
        workspace.metrics,
        workspace.weights,
        workspace.procedure_predictions,
        workspace.selections,
        workspace.readme,
        *workspace.plot_files.values(),
    ]
