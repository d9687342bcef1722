import csv
import io
import itertools
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.anova import anova_lm

from tests.support import Shell

# Names that a formula, mathtext or Rich would each choke on.
ENCODER, ODD = "1/0 + C(encoder)", r"$\bad{$ [/b]"
COMMAND = ("anova", "runs.csv", "--response", "AUC (%)", "--factor", ENCODER, "--factor", "dropout")


@pytest.fixture
def frame():
    random = np.random.default_rng(3)
    cells = itertools.product(["resnet", ODD], [0, 0.2, 10], range(6))
    frame = pd.DataFrame(list(cells)[2:], columns=["e", "d", "seed"])
    frame["y"] = 0.7 + 0.1 * (frame.e == ODD) + random.uniform(-0.02, 0.02, len(frame))
    frame.loc[8, "y"] = 0.6
    return frame


@pytest.fixture
def shell(frame, tmp_path):
    """The table as a spreadsheet with decimal commas saves it, outside any workspace."""
    saved = frame.rename(columns={"e": ENCODER, "d": "dropout", "y": "AUC (%)"})
    saved.loc[0, ENCODER] = " ResNet"
    saved.to_csv(tmp_path / "runs.csv", sep=";", decimal=",", index=False)
    return Shell(tmp_path)


def test_json_holds_both_analyses_and_equals_statsmodels(shell, frame):
    rows = shell.rows(*COMMAND, "--interactions", "--drop-outliers")
    for name, data in (("all rows", frame), ("without outliers", frame.drop(8))):
        table = anova_lm(smf.ols("y ~ C(e, Sum) * C(d, Sum)", data).fit(), typ=3)[1:]
        found = [row for row in rows if row["analysis"] == name]
        sources = [ENCODER, "dropout", f"{ENCODER}:dropout", "Residual"]
        assert [row["source"] for row in found] == sources
        numbers = [[row[k] for k in ("sum_sq", "df", "F", "p")] for row in found]
        np.testing.assert_allclose(np.array(numbers, float), table, rtol=1e-8)


def test_people_get_the_sentence_every_section_and_figures(shell):
    options = ("--logit", "--block", "seed", "--drop-outliers", "--figures", "plots")
    text = " ".join(shell.bench(*COMMAND, *options).stdout.split())
    assert text.startswith(f"For AUC (%) (higher is better), {ENCODER} (best: {ODD}) matters.")
    for phrase in (
        "Holm's adjustment for 2 tests",
        "Type III ANOVA of logit(AUC (%)), on 34 rows, with seed as a block",
        "Without the outliers. Least-squares means",
        '"resnet" and "ResNet" are read as one level',
        "treats rows as independent",
    ):
        assert phrase in text
    assert len(list((shell.folder / "plots").iterdir())) == 16
    assert f">{ODD}<" in (shell.folder / "plots" / "boxes.svg").read_text("utf-8")


def test_a_section_as_csv_names_the_spreadsheets_row(shell):
    done = shell.bench(*COMMAND, "--section", "outliers", "--format", "csv", "--lower-is-better")
    (row,) = csv.DictReader(io.StringIO(done.stdout))
    assert (row["row"], row["value"]) == ("10", "0.6")
    assert "(best: resnet) matters" in done.stderr and "1 outlier (row 10): kept." in done.stderr


def test_bad_input_gets_a_message(shell):
    shell.edit("runs.csv", ";0,6\n", ";1\n")
    assert '"AUC (%)" is 1 in row 10' in shell.bench(*COMMAND, "--logit", status=1).stderr
    assert '"sead"' in shell.bench(*COMMAND, "--factor", "sead", status=2).stderr


@pytest.mark.parametrize(
    ("command", "absent"),
    [(["--help"], {"statsmodels", "scipy", "matplotlib"}), (COMMAND, {"torch", "matplotlib"})],
)
def test_only_needed_libraries_load(shell, command, absent):
    log = shell.run(sys.executable, "-X", "importtime", "-m", "bench", *command).stderr
    loaded = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "typer" in loaded and not loaded & absent
