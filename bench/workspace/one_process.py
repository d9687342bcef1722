"""`dvc repro` in one process. DVC still decides what runs, and hashes and caches the outputs.

On its own, DVC starts Python and torch for each stage. The outputs and the lock are the same.
"""

import contextlib
import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from unittest.mock import patch

from dvc import dvcfile, rwlock
from dvc.exceptions import DvcException, ReproductionError
from dvc.repo import Repo
from dvc.repo.reproduce import _reproduce_stage
from dvc.stage import run as commands

from bench.spec.errors import BenchError
from bench.workspace.dvc_shortcuts import splice_entries
from bench.workspace.layout import Workspace

RunStage = Callable[[str, str | None], None]

_OUR_COMMAND = re.compile(r"bench stage (\w+)(?: ([\w-]+))?")


def reproduce_here(workspace: Workspace, targets: Sequence[str], run_stage: RunStage) -> None:
    try:
        with contextlib.chdir(workspace.root), Repo(_wait_for_lock=True) as repo:
            repo.scm_context.quiet = True
            repo.reproduce(list(targets), repro_fn=partial(_step, workspace, run_stage))
    except DvcException as error:
        cause = error.__cause__
        if isinstance(error, ReproductionError) and cause and not isinstance(cause, DvcException):
            raise cause from cause.__cause__
        raise BenchError(f"DVC: {error}" + f": {cause}" * bool(cause)) from None


def _step(workspace: Workspace, run_stage: RunStage, stage: Any, **options: Any) -> None:
    ours = _OUR_COMMAND.fullmatch(str(stage.cmd))
    if not (ours and workspace.pipeline.samefile(stage.path)):  # one that a user has added
        _reproduce_stage(stage, **options)
        return
    os.environ["DVC_STAGE"] = stage.addressing
    with (
        patch.object(commands, "_run", lambda *_, **__: run_stage(ours[1], ours[2])),
        # DVC would trade its lock for a list of claimed paths, which a kill can leave cut short.
        patch.object(commands, "unlocked_repo", lambda run: run),
        patch.object(rwlock, "rwlock", lambda *_: contextlib.nullcontext()),
        patch.object(dvcfile.Lockfile, "dump_stages", splice_entries),
    ):
        _reproduce_stage(stage, **options)
