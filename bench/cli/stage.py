"""`bench stage`, which dvc.yaml calls."""

import os
from importlib import import_module
from typing import Annotated

from typer import Argument

from bench.spec.errors import BenchError, SettingsError, not_one_of
from bench.workspace.layout import Workspace
from bench.workspace.methods import STAGES
from bench.workspace.registry import Registry
from bench.workspace.rollback import SUBMITTING


def stage(
    name: str,
    slug: Annotated[str | None, Argument()] = None,
) -> None:
    """Run one stage of the pipeline."""
    if name not in STAGES:
        raise SettingsError(f"the stage {not_one_of(name, STAGES)}")
    workspace = Workspace.find()
    try:
        import_module(f"bench.workspace.stages.{name}").run(workspace, *[slug] * bool(slug))
    except BenchError as error:
        blocked = [
            f'"{each.name}"'
            for own, each in Registry.load(workspace).candidates.items()
            if slug in (each.features if name in ("features", "perturbed") else [own])
        ]
        if blocked and SUBMITTING not in os.environ:
            way_on = f"To go on without {', '.join(blocked)}, use `bench withdraw --purge NAME`."
            raise type(error)(f"{error}\n{way_on}") from None
        raise
