import os
import signal

import numpy as np
import pytest

from bench.workspace import pipeline
from bench.workspace.layout import Workspace
from tests.support import stages_run

KEPT = [
    "leaderboard/registry.json",
    "leaderboard/board.duckdb",
    "leaderboard/metrics.json",
    "dvc.lock",
]

CHOSEN = "FROM selections WHERE procedure = 'selector'"


def state(shell):
    return [(shell.folder / name).read_bytes() for name in KEPT]


def assert_untouched(shell, before):
    assert [row["name"] for row in shell.rows("candidates")] == ["strong", "weak"]
    assert state(shell) == before
    assert "out of date" not in shell.bench("leaderboard").stdout


def test_a_new_head_reruns_one_evaluation_and_the_board(evaluated):
    assert evaluated.repro() == ["inventory"]
    result = evaluated.bench("submit", evaluated.candidate("new", head="coral"))
    assert stages_run(result.stderr) == ["inventory", "evaluate@new", "board"]
    assert "new" in result.stdout and "weak" not in result.stdout
    assert evaluated.repro() == ["inventory"]


def test_withdrawing_or_editing_leaves_earlier_results_in_the_choice(evaluated):
    before = evaluated.board()
    selector = before["selector"]
    evaluated.bench("withdraw", "strong")
    assert evaluated.board() == {name: row for name, row in before.items() if name != "strong"}
    assert {row["name"] for row in evaluated.query(CHOSEN)} == {"strong"}

    evaluated.bench("submit", evaluated.candidate("strong", features="weak", head="coral"))
    board = evaluated.board()
    assert set(board) == {"selector", "ensemble", "strong", "weak"}
    assert board["strong"]["value"] < 0.5 < selector["value"] == board["selector"]["value"]
    assert {row["name"] for row in evaluated.query(CHOSEN)} == {"strong@1"}
    assert board["ensemble"]["value"] > 0.8
    assert not board["strong"]["tied_with_best"] and board["weak"]["rank_high"] == 3
    assert "Ranks count 3 candidates, including 1 replaced" in evaluated.bench("leaderboard").stdout

    evaluated.bench("withdraw", "strong@1", "--purge")
    assert evaluated.board()["selector"]["value"] < 0.5
    assert "left out of the choice: 1 candidate" in evaluated.bench("leaderboard").stdout


def test_a_failed_submit_leaves_the_registry_and_the_board(evaluated):
    before = state(evaluated)
    (evaluated.folder / "bad").mkdir()
    for number in range(71):
        np.save(evaluated.folder / f"bad/s.{number:02}.npy", [np.inf if number == 9 else 1, 2])
    files = evaluated.candidate("fine", head="corn"), evaluated.candidate("bad", features="bad")
    error = evaluated.bench("submit", *files, status=1).stderr
    assert "s.09.npy" in error and "not finite" in error and "s.71.npy" in error
    assert_untouched(evaluated, before)
    evaluated.repro()
    assert set(evaluated.board()) == {"selector", "ensemble", "strong", "weak"}


def test_wrong_candidates_are_all_refused_before_any_work(evaluated):
    before = state(evaluated)
    files = evaluated.candidate("a", head="corall"), evaluated.candidate("b", features="nowhere")
    error = evaluated.bench("submit", *files, "absent.yaml", status=2).stderr
    assert all(part in error for part in ('mean "coral"', "nowhere", "absent.yaml", files[1].name))
    assert_untouched(evaluated, before)


def interrupt_submit(shell, send, number):
    file = shell.candidate("late", head="coral", extra="solver: adamw")
    process = shell.start("bench", "submit", file, start_new_session=True)
    while "stage evaluate late" not in (line := process.stderr.readline()):
        assert line
    send(process.pid, number)
    assert "Traceback" not in process.communicate()[1] or send is os.killpg
    assert process.returncode != 0
    pipeline.wait_for_turn(Workspace(shell.folder))  # a killed DVC takes a moment to die


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.killpg, signal.SIGKILL)],
)
def test_an_interrupted_submit_leaves_the_registry_and_the_board(evaluated, send, number):
    before = state(evaluated)
    interrupt_submit(evaluated, send, number)
    assert_untouched(evaluated, before)


def test_dvc_repro_can_finish_a_killed_submit(evaluated):
    interrupt_submit(evaluated, os.killpg, signal.SIGKILL)
    evaluated.repro()
    assert "late" in evaluated.board()


def test_two_submits_at_once_take_turns(evaluated):
    files = [evaluated.candidate(head, head=head) for head in ("coral", "corn")]
    for process in [evaluated.start("bench", "submit", file) for file in files]:
        assert process.communicate() and process.returncode == 0
    assert set(evaluated.board()) == {"selector", "ensemble", "strong", "weak", "coral", "corn"}


def test_a_killed_submit_is_not_undone_over_a_newer_registry(evaluated):
    interrupt_submit(evaluated, os.killpg, signal.SIGKILL)
    evaluated.edit("leaderboard/registry.json", '"submitted_as": "late"', '"submitted_as": "other"')
    assert evaluated.rows("candidates")[-1]["name"] == "other"


def test_splits_left_by_a_failed_submit_mark_the_board(evaluated):
    (evaluated.folder / "empty").mkdir()
    evaluated.edit("labels.csv", "s.00,p0,G1", "s.00,p0,G2")
    evaluated.bench("submit", evaluated.candidate("bad", features="empty"), status=1)
    evaluated.edit("labels.csv", "s.00,p0,G2", "s.00,p0,G1")
    assert "out of date" in evaluated.bench("leaderboard").stdout


def test_a_partial_sample_that_copies_another_patients_features_is_flagged(evaluated):
    evaluated.edit("labels.csv", "s.00,p0,G1", "s.00,p0,G1|G2")
    (evaluated.folder / "strong/s.00.npy").write_bytes(
        (evaluated.folder / "strong/s.06.npy").read_bytes()
    )
    evaluated.bench("submit", evaluated.candidate("partial", extra="labels: partial"))
    flags = {name: " ".join(row["flags"]) for name, row in evaluated.board().items()}
    assert "s.00, s.06 repeat" in flags["partial"] and "repeat" not in flags["strong"]
