"""What foldwise.pth does as the `dvc` program starts. It imports only what it needs."""

import gc
import os
import sys
from pathlib import Path

from bench.spec.errors import SettingsError
from bench.workspace.layout import Workspace


def prepare() -> None:
    # The stages call `bench`, which must be found even if the environment is not activated.
    programs = str(Path(sys.argv[0]).resolve().parent)
    os.environ["PATH"] = os.pathsep.join([os.environ.get("PATH", os.defpath), programs])
    try:
        workspace = Workspace.find()
    except (SettingsError, OSError):
        return
    mend_dvc_files(workspace)
    if "repro" in sys.argv[1:]:
        from bench.workspace.dvc_shortcuts import take_shortcuts

        gc.set_threshold(100_000)  # a long lock makes many objects, and none is garbage
        take_shortcuts()


def mend_dvc_files(workspace: Workspace) -> None:
    """DVC writes these two in place, and will not run once a kill or a full disk has cut one."""
    claims, lock = workspace.dvc_scratch / "rwlock", workspace.pipeline_lock
    if not (_is_cut(claims, b"}") or _is_cut(lock, b"\n")):
        return
    from bench.workspace.lock_file import keep_whole_entries
    from bench.workspace.turns import if_free

    with if_free(workspace.dvc_scratch / "lock") as free:  # DVC holds it while it writes either
        if free and _is_cut(claims, b"}"):
            claims.unlink()
        if free and _is_cut(lock, b"\n"):
            keep_whole_entries(workspace)


def _is_cut(file: Path, ending: bytes) -> bool:
    return file.is_file() and not file.read_bytes().endswith(ending)
