import os
import shutil
import signal

import numpy as np
import pytest

from bench.workspace import pipeline
from bench.workspace.layout import Workspace
from tests.support import Shell, stages_run
from tests.warm.programs import can_fork

KEPT = [
    "leaderboard/registry.json",
    "leaderboard/board.duckdb",
    "leaderboard/metrics.json",
    "leaderboard/README.md",
    "leaderboard/plots/board.json",
    "dvc.lock",
]

CHOSEN = "FROM selections WHERE procedure = 'selector'"


def state(shell):
    return [(shell.folder / name).read_bytes() for name in KEPT]


def assert_untouched(shell, before):
    assert [row["name"] for row in shell.rows("candidates")] == ["stain", "given"]
    assert state(shell) == before
    assert "out of date" not in shell.bench("leaderboard").stdout


def test_a_new_head_reruns_one_evaluation_and_the_board(tiny):
    result = tiny.bench("submit", "late.yaml")
    assert stages_run(result.stderr) == ["inventory", "evaluate@late", "board"]
    assert "late" in result.stdout and "given" not in result.stdout
    assert tiny.repro() == ["inventory"]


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


def test_a_failed_submit_leaves_the_registry_and_the_board(tiny):
    before = state(tiny)
    (tiny.folder / "bad").mkdir()
    for number in range(17):
        np.save(tiny.folder / f"bad/s{number}.npy", [np.inf if number == 9 else 1, 2])
    error = tiny.bench("submit", "late.yaml", tiny.candidate("bad", "bad"), status=1).stderr
    assert "s9.npy" in error and "not finite" in error and "s17.npy" in error
    assert_untouched(tiny, before)
    assert tiny.repro() == ["inventory"] and state(tiny) == before


def test_wrong_candidates_are_all_refused_before_any_work(tiny):
    before = state(tiny)
    files = tiny.candidate("a", "vectors", "corall"), tiny.candidate("b", features="nowhere")
    error = tiny.bench("submit", *files, "absent.yaml", status=2).stderr
    assert all(part in error for part in ('mean "coral"', "nowhere", "absent.yaml", files[1].name))
    assert_untouched(tiny, before)


def interrupt_submit(shell, send, number):
    process = shell.start("bench", "submit", "late.yaml", start_new_session=True)
    while "stage evaluate late" not in (line := process.stderr.readline()):
        assert line
    send(process.pid, number)
    assert "Traceback" not in process.communicate()[1] and process.returncode != 0
    pipeline.wait_for_turn(Workspace(shell.folder))  # a killed run takes a moment to die


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)]
)
def test_an_interrupted_submit_leaves_the_registry_and_the_board(tiny, send, number):
    before = state(tiny)
    interrupt_submit(tiny, send, number)
    assert state(tiny) == before
    assert_untouched(tiny, before)


def test_a_killed_submit_is_undone_unless_it_is_finished_or_outdated(tiny, tmp_path):
    before = state(tiny)
    interrupt_submit(tiny, os.kill, signal.SIGKILL)
    assert not (tiny.folder / "leaderboard/predictions/late").exists()  # its run stopped too
    finished, edited = (Shell(shutil.copytree(tiny.folder, tmp_path / each)) for each in "ab")
    assert_untouched(tiny, before)

    finished.bench("repro")
    assert "late" in finished.board()

    edited.edit("leaderboard/registry.json", '"submitted_as": "late"', '"submitted_as": "other"')
    assert edited.rows("candidates")[-1]["name"] == "other"


def test_two_submits_and_a_repro_at_once_take_turns(tiny):
    other = tiny.candidate("other", "vectors", extra="grid: {C: 1}")
    commands = ("submit", "late.yaml"), ("submit", other), ("repro",)
    for process in [tiny.start("bench", *words, warm=can_fork()) for words in commands]:
        assert process.communicate() and process.returncode == 0
    assert set(tiny.board()) == {"selector", "ensemble", "stain", "given", "late", "other"}


def test_splits_left_by_a_failed_submit_mark_the_board(tiny):
    (tiny.folder / "empty").mkdir()
    tiny.edit("labels.csv", ",p1,G2", ",p1,G3")
    tiny.bench("submit", tiny.candidate("bad", features="empty"), status=1)
    tiny.edit("labels.csv", ",p1,G3", ",p1,G2")
    assert "out of date" in tiny.bench("leaderboard").stdout


def test_a_partial_sample_that_copies_another_patients_features_is_flagged(evaluated):
    evaluated.edit("labels.csv", "s.00,p0,G1", "s.00,p0,G1|G2")
    (evaluated.folder / "strong/s.00.npy").write_bytes(
        (evaluated.folder / "strong/s.06.npy").read_bytes()
    )
    evaluated.bench("submit", evaluated.candidate("partial", extra="labels: partial"))
    flags = {name: " ".join(row["flags"]) for name, row in evaluated.board().items()}
    assert "s.00, s.06 repeat" in flags["partial"] and "repeat" not in flags["strong"]
