"""`bench stage`, which dvc.yaml calls."""

import os
from importlib import import_module
from typing import Annotated

from typer import Argument

from bench.compute.cluster.errors import ClusterError
from bench.spec.errors import BenchError, SettingsError, not_one_of
from bench.workspace.layout import Workspace
from bench.workspace.methods import STAGES
from bench.workspace.registry import CONTROLS, Registry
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
    except ClusterError:
        raise
    except BenchError as error:
        registry, of_features = Registry.load(workspace), name in ("features", "perturbed")
        blocked = [
            f'"{each.name}"'
            for own, each in registry.candidates.items()
            if name not in ("sweep", CONTROLS) and slug in (each.features if of_features else [own])
        ] + [
            f'"{each["name"]}"'
            for own, each in registry.sweeps.items()
            if (name, slug) == ("sweep", own)
            or (of_features and slug in registry.sweep_features(own))
        ]
        if blocked and SUBMITTING not in os.environ:
            way_on = f"To go on without {', '.join(blocked)}, use `bench withdraw --purge NAME`."
            raise type(error)(f"{error}\n{way_on}") from None
        raise
