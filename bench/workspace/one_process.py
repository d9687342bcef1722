"""`dvc repro` in one process. DVC still decides what runs, and hashes and caches the outputs.

On its own, DVC starts Python and torch for each stage, and parses and rewrites all of dvc.lock
after each, which is quadratic in the candidates. The outputs and the lock are the same either way.
"""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from dvc.exceptions import DvcException, ReproductionError
from dvc.repo import Repo
from dvc.stage import run as commands
from dvc.stage.serialize import to_lockfile
from dvc.utils.serialize import dumps_yaml

from bench.spec.errors import BenchError
from bench.workspace.layout import Workspace
from bench.workspace.lock_file import replace_entry

RunStage = Callable[[str, str | None], None]

_OUR_COMMAND = re.compile(r"bench stage (\w+)(?: ([\w-]+))?")


def reproduce_here(workspace: Workspace, targets: Sequence[str], run_stage: RunStage) -> None:
    try:
        with (
            contextlib.chdir(workspace.root),
            _calling(run_stage),
            Repo(_wait_for_lock=True) as repo,
        ):
            repo.scm_context.quiet = True
            repo.reproduce(list(targets), repro_fn=partial(_step, workspace))
    except DvcException as error:
        cause = error.__cause__
        if isinstance(error, ReproductionError) and cause and not isinstance(cause, DvcException):
            raise cause from cause.__cause__
        raise BenchError(f"DVC: {error}" + f": {cause}" * bool(cause)) from None


def _step(workspace: Workspace, stage: Any, **options: Any) -> None:
    if not stage.reproduce(**options):
        return
    ours = os.path.samefile(stage.path, workspace.pipeline)
    if ours and replace_entry(workspace, dumps_yaml({"stages": to_lockfile(stage)})):
        stage.repo.scm_context.track_file(workspace.pipeline_lock.name)
    else:
        stage.dump(update_pipeline=False)


@contextlib.contextmanager
def _calling(run_stage: RunStage) -> Iterator[None]:
    """Stands in for DVC's shell. Commands that a user has added to the pipeline still go there."""
    in_shell = commands._run

    def run(program: str | None, command: str, **options: Any) -> None:
        if ours := _OUR_COMMAND.fullmatch(command):
            os.environ["DVC_STAGE"] = options["env"]["DVC_STAGE"]
            with contextlib.chdir(options["cwd"]):
                run_stage(ours[1], ours[2])
        else:
            in_shell(program, command, **options)

    commands._run = run
    try:
        yield
    finally:
        commands._run = in_shell
