import shutil

from tests.support import CHECKOUT, Shell, stages_run


def test_the_checkout_runs_the_demo_and_takes_the_example(tmp_path):
    shell = Shell(tmp_path)
    for name in Shell(CHECKOUT).run("git", "ls-files").stdout.splitlines():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, tmp_path / name)
    shell.run("git", "init")
    shell.repro()
    scores = [row["value"] for row in shell.board().values() if row["kind"] == "candidate"]
    assert 0.2 < min(scores) < max(scores) - 0.1 < 0.89
    assert "synthetic" in shell.bench("leaderboard").stdout
    assert shell.repro() == ["inventory"]

    log = shell.bench("submit", CHECKOUT / "examples/candidate.yaml").stderr
    assert not any(stage.startswith("features") for stage in stages_run(log))
    assert "resnet18-tiles-odds" in shell.board()

    overfitted = shell.rows("show", "resnet18-whole-softmax", "--section", "calibration")
    [nll] = [row for row in overfitted if row["metric"] == "nll"]
    assert nll["calibrated"] < nll["raw"] and nll["high"] < 0
