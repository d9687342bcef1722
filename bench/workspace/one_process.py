"""`dvc repro` in one process. DVC still decides what runs, and hashes and caches the outputs.

On its own, DVC starts Python and torch for each stage and rewrites all of dvc.lock after each,
which is quadratic in the candidates. The outputs and the lock come out the same either way.
"""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from dvc.exceptions import DvcException, ReproductionError
from dvc.repo import Repo, lock_repo
from dvc.stage import run as commands

from bench.spec.errors import BenchError
from bench.workspace.layout import Workspace

RunStage = Callable[[str, str | None], None]

_OUR_COMMAND = re.compile(r"bench stage (\w+)(?: ([\w-]+))?")


def reproduce_here(workspace: Workspace, targets: Sequence[str], run_stage: RunStage) -> None:
    # Under a user's own DVC stage, ours must not think that dvc.lock is current while they run.
    os.environ.pop("DVC_STAGE", None)
    try:
        with (
            contextlib.chdir(workspace.root),
            _calling(run_stage),
            Repo(_wait_for_lock=True) as repo,
            lock_repo(repo),
            repo.scm_context(quiet=True),
        ):
            _reproduce(repo, targets)
    except DvcException as error:
        cause = error.__cause__
        if isinstance(error, ReproductionError) and cause and not isinstance(cause, DvcException):
            raise cause from cause.__cause__
        raise BenchError(f"DVC: {error}" + f": {cause}" * bool(cause)) from None


def _reproduce(repo: Repo, targets: Sequence[str]) -> None:
    """If the process is killed, DVC takes the unrecorded outputs from its run cache."""
    finished = []

    def step(stage: Any, **options: Any) -> None:
        if stage.reproduce(**options):
            finished.append(stage)

    try:
        repo.reproduce(list(targets), repro_fn=step)
    finally:
        for path, file in {stage.path: stage.dvcfile for stage in finished}.items():
            own = [stage for stage in finished if stage.path == path]
            file.dump_stages(own, update_pipeline=False)


@contextlib.contextmanager
def _calling(run_stage: RunStage) -> Iterator[None]:
    """Stands in for DVC's shell. Commands that a user has added to the pipeline still go there."""
    in_shell = commands._run

    def run(program: str | None, command: str, **options: Any) -> None:
        if ours := _OUR_COMMAND.fullmatch(command):
            with contextlib.chdir(options["cwd"]):
                run_stage(ours[1], ours[2])
        else:
            in_shell(program, command, **options)

    commands._run = run
    try:
        yield
    finally:
        commands._run = in_shell
