"""`bench audit`, `bench verify` and `bench query`."""

import contextlib
from collections.abc import Callable

from typer import Exit

from bench.cli.opening import open_workspace, staleness
from bench.cli.output import Format, FormatOption, print_rows
from bench.compute.progress import say
from bench.spec.errors import BenchError
from bench.splits.checks import Check
from bench.workspace.layout import Workspace


def audit(format: FormatOption = Format.table) -> None:
    """Recheck the stored splits for leakage. The exit status is 1 if any check fails."""
    from bench.workspace.stages.splits import audit_stored

    _report(audit_stored, format)


def verify(format: FormatOption = Format.table) -> None:
    """Recompute the board from the stored files. The exit status is 1 if any check fails."""
    from bench.workspace import verification

    _report(verification.verify, format)


def query(sql: str, format: FormatOption = Format.table) -> None:
    """Run read-only SQL over manifest, splits, predictions, inner_scores and selections."""
    from bench.workspace import views

    workspace = open_workspace()
    answer = views.query(workspace, sql)
    _say_what_is_read(workspace)
    print_rows(answer.rows, format, answer.columns)


def _report(check: Callable[[Workspace], list[Check]], format: Format) -> None:
    workspace = open_workspace()
    checks = check(workspace)
    _say_what_is_read(workspace)
    print_rows([each._asdict() for each in checks], format)
    if any(each.status == "fail" for each in checks):
        raise Exit(1)


def _say_what_is_read(workspace: Workspace) -> None:
    from bench.board.notes import SYNTHETIC
    from bench.board.reading import Board

    with contextlib.suppress(BenchError):  # both commands work before there is a board
        board = Board(workspace.board)
        for note in staleness(workspace, board) + [SYNTHETIC] * board.facts["synthetic"]:
            say(note)
