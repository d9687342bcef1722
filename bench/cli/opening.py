"""How commands reach the workspace and its board."""

from typing import TYPE_CHECKING

from bench.workspace.freshness import absent_inputs, changes_since
from bench.workspace.layout import Workspace
from bench.workspace.lock_file import records_another_board
from bench.workspace.rollback import recover

if TYPE_CHECKING:
    from bench.board.reading import Board


def open_workspace() -> Workspace:
    workspace = Workspace.find()
    recover(workspace)
    return workspace


def staleness(workspace: Workspace, board: "Board") -> list[str]:
    notes, submitting = [], workspace.before_submit.exists()
    if changes := ", ".join(changes_since(workspace, board.facts)):
        advice = "A running command is rebuilding it." if submitting else "Run `dvc repro`."
        notes.append(f"This board is out of date. Changed since: {changes}. {advice}")
    if not submitting and records_another_board(workspace):
        notes.append("dvc.lock records another board. After `git checkout`, run `dvc checkout`.")
    if absent := ", ".join(absent_inputs(workspace, board.facts)):
        notes.append(f"Not found, so the board rests on what was stored of them: {absent}.")
    return notes
