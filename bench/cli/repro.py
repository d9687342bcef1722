"""`bench repro`."""

import gc
import sys
from contextlib import nullcontext
from functools import partial
from typing import Annotated

from typer import Argument

from bench.cli.stage import stage
from bench.workspace import pipeline
from bench.workspace.layout import Workspace
from bench.workspace.registry import FEATURE_STAGES, Registry
from bench.workspace.rollback import sole_writer


def repro(stages: Annotated[list[str] | None, Argument(metavar="[STAGE]...")] = None) -> None:
    """Do what `dvc repro` does in one process, which is faster with many candidates."""
    from bench.workspace.one_process import reproduce_here

    workspace, in_turn = Workspace.find(), pipeline.stop_with_caller()
    with nullcontext() if in_turn else sole_writer(workspace, finish_killed=True):
        reproduce_here(workspace, stages or [], partial(_run_stage, workspace))


def _run_stage(workspace: Workspace, name: str, slug: str | None) -> None:
    # A plug-in may switch off gradients or lower the precision for its whole process.
    if slug and _runs_plugin(workspace, name, slug):
        if status := pipeline.run_apart(workspace, "stage", name, slug):
            sys.exit(status)
        return
    stage(name, slug)
    if name in FEATURE_STAGES:
        gc.collect()  # the encoder's weights, before the next one's are loaded


def _runs_plugin(workspace: Workspace, name: str, slug: str) -> bool:
    return any(
        "pin" in definition["encoder"] if name in FEATURE_STAGES else "head_pin" in definition
        for _, definition in Registry.load(workspace).needing(name, slug)
    )
