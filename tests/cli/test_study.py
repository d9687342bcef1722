from collections import Counter

from benchmarks.study import placeholder_study
from tests.support import Shell, needs_real_data


def test_the_pool_is_the_26_pipelines_of_the_study(tmp_path):
    shell = Shell(tmp_path)
    shell.bench("init", ".", "--pool", "p53-study")
    rows = shell.rows("candidates")
    by_encoder = {"hdab": 1, "resnet50": 4, "swin-tiny": 4, "uni2-h": 8, "virchow2": 5, "conch": 4}
    assert Counter(row["encoder"] for row in rows) == by_encoder
    parts = ("encoder", "view", "pooling", "head", "labels")
    assert len({tuple(row[part] for part in parts) for row in rows}) == 26
    assert Counter(row["head"] for row in rows) == {
        "softmax": 10,
        "coral": 14,
        "corn": 1,
        "proportional-odds": 1,
    }
    for row in rows:
        assert (row["solver"], row["grid"]) == ("adamw", {"C": [0.1, 1, 10], "dropout": [0.2, 0]})


@needs_real_data
def test_all_26_run_on_placeholders_under_the_real_names(tmp_path):
    """With a few epochs. `python -m benchmarks whole-study` runs them in full."""
    files = placeholder_study(tmp_path, solver={"name": "adamw", "epochs": 3})
    shell = Shell(tmp_path)
    shell.bench("submit", *files)
    counts = shell.query("SELECT count(*) AS n FROM predictions GROUP BY name")
    assert counts == [{"n": 339}] * 28
    assert len(shell.query("FROM selections WHERE procedure = 'selector'")) == 15
    audit = shell.rows("audit")
    assert {row["status"] for row in audit} == {"pass"}
    assert sum(row["check"] == "partial_gate" for row in audit) == 15
    assert {row["status"] for row in shell.rows("verify")} == {"pass"}
    focus = shell.rows("robustness", "uni2-h-whole-coral", "--section", "focus")
    assert (focus[0]["pairs"], focus[0]["patients"]) == (39, 5)
