"""`bench stage`, which dvc.yaml calls."""

import os
from importlib import import_module
from typing import Annotated

from typer import Argument

from bench.compute.cluster.errors import ClusterError
from bench.compute.formats import DamagedError, NewerFormatError
from bench.spec.errors import BenchError, SettingsError, not_one_of
from bench.workspace.layout import Workspace
from bench.workspace.lock_file import require_current_inputs
from bench.workspace.methods import STAGES
from bench.workspace.pipeline import stop_with_caller
from bench.workspace.registry import CONTROLS, Registry
from bench.workspace.rollback import SUBMITTING, accept_killed
from bench.workspace.turns import stage_turn, wait_for_stages


def stage(
    name: str,
    slug: Annotated[str | None, Argument()] = None,
) -> None:
    """Run one stage of the pipeline."""
    if name not in STAGES:
        raise SettingsError(f"the stage {not_one_of(name, STAGES)}")
    workspace = Workspace.find()
    stop_with_caller()
    try:
        with stage_turn(workspace, f"{name}@{slug}" if slug else name):
            _check_before(workspace, name)
            import_module(f"bench.workspace.stages.{name}").run(workspace, *[slug] * bool(slug))
    except (ClusterError, DamagedError, NewerFormatError):
        raise  # no fault of the candidate's
    except BenchError as error:
        if SUBMITTING not in os.environ and (blocked := _blocked(workspace, name, slug)):
            way_on = f"To go on without {', '.join(blocked)}, use `bench withdraw --purge NAME`."
            raise type(error)(f"{error}\n{way_on}") from None
        raise


def _check_before(workspace: Workspace, name: str) -> None:
    if name == "inventory":  # every run begins with it
        from bench.workspace.stored_files import put_in_order

        wait_for_stages(workspace, but=name)
        put_in_order(workspace)
        accept_killed(workspace)
    elif name == "board" and "DVC_STAGE" in os.environ:  # only DVC keeps its lock up to date
        require_current_inputs(workspace)


def _blocked(workspace: Workspace, name: str, slug: str | None) -> list[str]:
    if slug is None or name == CONTROLS:
        return []
    needing = Registry.load(workspace).needing(name, slug)
    return list(dict.fromkeys(f'"{each}"' for each, _ in needing))
