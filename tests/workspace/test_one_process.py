"""`bench repro` and the shortcuts against DVC alone. test_kills.py compares a first run."""

import json
import re
import shutil
import sys
from contextlib import nullcontext

import pytest
from dvc.utils.serialize import dumps_yaml, loads_yaml, modify_yaml

from bench.workspace.dvc_shortcuts import claiming_once
from bench.workspace.dvc_start import mend_dvc_files
from bench.workspace.layout import Workspace
from bench.workspace.lock_file import replace_entry
from benchmarks.tiny_study import contents
from tests.support import Shell, stages_run

OWN_STAGE = """
  count:
    cmd: wc -c < leaderboard/metrics.json > count.txt
    deps: [leaderboard/metrics.json]
    outs: [count.txt]
"""
CARELESS = """
import torch
import bench

torch.Tensor.argmax = torch.Tensor.argmin

class Plain(bench.Link):
    def log_probabilities(self, logits):
        return logits.log_softmax(-2)
"""


def test_a_rerun_with_a_users_own_stage_leaves_what_dvc_leaves(tiny, tmp_path):
    tiny.edit("params.yaml", "replicates: 200", "replicates: 300")
    tiny.edit("dvc.yaml", "\nstages:\n", f"\nstages:{OWN_STAGE}")
    other = Shell(shutil.copytree(tiny.folder, tmp_path / "other"))
    cold = Shell(shutil.copytree(tiny.folder, tmp_path / "cold"), cold=True)
    ran = stages_run(other.run(sys.executable, "-m", "dvc", "repro").stdout)
    assert ran == cold.repro() == ["inventory", "board", "count"]
    tiny.bench("repro")
    assert contents(tiny.folder) == contents(other.folder) == contents(cold.folder)
    assert "count.txt" in (tiny.folder / "dvc.lock").read_text()


def test_an_idle_dvc_repro_leaves_the_lock_untouched(tiny):
    lock = tiny.folder / "dvc.lock"
    before = lock.stat().st_mtime_ns
    assert Shell(tiny.folder, cold=True).repro() == ["inventory"]
    assert lock.stat().st_mtime_ns == before


def test_other_runs_see_the_claims_of_a_running_stage(tiny):
    (tiny.folder / "own").mkdir()
    stage = {"cmd": "cp ../.dvc/tmp/rwlock claims", "deps": ["../labels.csv"], "outs": ["claims"]}
    (tiny.folder / "own/dvc.yaml").write_text(dumps_yaml({"stages": {"copy": stage}}))
    Shell(tiny.folder, cold=True).repro("own/dvc.yaml")
    claims = json.loads((tiny.folder / "own/claims").read_text())
    assert list(claims["write"]) == [str(tiny.folder / "own/claims")]
    assert list(claims["read"]) == [str(tiny.folder / "labels.csv")]
    assert not any(json.loads((tiny.folder / ".dvc/tmp/rwlock").read_text()).values())
    assert list(loads_yaml((tiny.folder / "own/dvc.lock").read_text())["stages"]) == ["copy"]


def test_stages_whose_settings_share_an_anchor_leave_a_lock_that_dvc_can_read(tiny):
    (tiny.folder / "own").mkdir()
    (tiny.folder / "own/params.yaml").write_text("train: &sizes [1, 2]\ntest: *sizes\n")
    stages = {name: {"cmd": f"echo {name}", "params": ["train", "test"]} for name in "ab"}
    (tiny.folder / "own/dvc.yaml").write_text(dumps_yaml({"stages": stages}))
    shell = Shell(tiny.folder, cold=True)
    assert len(shell.repro("own/dvc.yaml")) == 2
    assert shell.repro("own/dvc.yaml") == []


def test_only_a_claim_that_is_already_held_is_skipped():
    made = []
    claim = claiming_once(lambda *given: nullcontext(made.append(given[3:5])))
    inner = [(["a", "b"], []), ([], ["b"]), ([], ["a"]), (["c"], [])]
    with claim("", None, "", ["a"], ["b"], False):
        for read, write in inner:
            with claim("", None, "", read, write, False):
                pass
    with claim("", None, "", ["a"], [], False):
        assert made == [(["a"], ["b"]), *inner[2:], (["a"], [])]


def test_an_entry_is_replaced_as_dvc_would(tmp_path):
    workspace, theirs = Workspace(tmp_path), tmp_path / "theirs.lock"
    awkward = {"text": "two\n\nlines\n  a:\n", "long": "é word " * 40, "small": 1e-5, "id": "007"}
    for name, entry in [
        ("inventory", {"cmd": "a", "params": awkward}),
        ("evaluate@a", {"cmd": "b", "outs": [{"path": "x" * 90, "md5": "1" * 32}]}),
        ("evaluate@a-2", {"cmd": "c"}),
        ("evaluate@a", {"cmd": "d"}),
        ("inventory", {"cmd": "e", "params": awkward}),
    ]:
        assert replace_entry(workspace.pipeline_lock, dumps_yaml({"stages": {name: entry}}))
        with modify_yaml(theirs) as lock:
            lock.setdefault("schema", "2.0")
            lock.setdefault("stages", {})[name] = entry
        assert workspace.pipeline_lock.read_bytes() == theirs.read_bytes()


@pytest.mark.parametrize("rest", [" {}\n", "\n    a:\n        cmd: a\n", "\n  'a':\n    cmd: a\n"])
def test_a_lock_in_another_layout_is_left_to_dvc(tmp_path, rest):
    (tmp_path / "dvc.lock").write_text(text := f"schema: '2.0'\nstages:{rest}")
    assert not replace_entry(tmp_path / "dvc.lock", "stages:\n  a:\n    cmd: b\n")
    assert (tmp_path / "dvc.lock").read_text() == text


def test_a_lock_cut_within_any_line_keeps_only_whole_entries(tiny_finished, tmp_path):
    whole, workspace = (tiny_finished / "dvc.lock").read_text(), Workspace(tmp_path)
    stages = loads_yaml(whole)["stages"]
    for at in (*range(30), *range(30, len(whole), 151)):
        if not re.search(r"(\n|(size|nfiles): \d+)\Z", whole[:at]):
            workspace.pipeline_lock.write_text(whole[:at])
            mend_dvc_files(workspace)
            if workspace.pipeline_lock.exists():
                kept = loads_yaml(workspace.pipeline_lock.read_text())["stages"]
                assert kept and all(entry == stages[name] for name, entry in kept.items())
    assert len(kept) == len(stages) - 1


def test_a_frozen_stage_cannot_put_old_labels_on_a_new_board(tiny):
    tiny.edit(
        "dvc.yaml", "cmd: bench stage manifest", "cmd: bench stage manifest\n    frozen: true"
    )
    tiny.edit("labels.csv", ",p1,G2", ",p1,G3")
    assert "The stage manifest is out of date" in tiny.bench("repro", status=1).stderr
    assert "out of date" in tiny.bench("leaderboard").stdout


def test_what_a_plugin_does_to_its_process_reaches_no_other_candidate(tiny):
    (tiny.folder / "careless.py").write_text(CARELESS)
    files = [
        tiny.candidate("own", "vectors", "careless:Plain", "grid: {C: 1, dropout: 0}"),
        tiny.candidate("again", "vectors", extra="grid: {C: [0.1, 1]}"),
    ]
    tiny.bench("submit", "--no-run", *files)
    tiny.bench("repro", "evaluate@own", "evaluate@again")
    sql = "SELECT predicted, probabilities FROM predictions WHERE name = '{}' ORDER BY sample"
    assert tiny.query(sql.format("again")) == tiny.query(sql.format("given")) != []
