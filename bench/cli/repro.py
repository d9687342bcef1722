"""`bench repro`."""

from typing import Annotated

from typer import Argument

from bench.cli.stage import stage
from bench.workspace.layout import Workspace


def repro(stages: Annotated[list[str] | None, Argument(metavar="[STAGE]...")] = None) -> None:
    """Do what `dvc repro` does in one process, which is faster with many candidates."""
    from bench.workspace.one_process import reproduce_here

    reproduce_here(Workspace.find(), stages or [], stage)
