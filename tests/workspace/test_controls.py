import re

import numpy as np
import pytest

from tests.support import Shell, stages_run


def audit(shell, *options):
    return {row["check"]: row for row in shell.rows("audit", *options)}


def numbers(row):
    return [float(each) for each in re.findall(r"-?\d\.\d+", row["detail"])]


def test_the_permutation_test_refits_resumes_and_stays_off_the_board(evaluated):
    board = evaluated.board()
    best, honest, _ = numbers(audit(evaluated)["inflation_best_on_test"])
    assert [best, honest] == pytest.approx(
        [board[n]["value"] for n in ("strong", "selector")], abs=1e-3
    )
    found = audit(evaluated, "--permutations", "19")["permutation"]
    assert (found["status"], found["count"], numbers(found)[0]) == ("pass", 19, 0.05)
    assert numbers(found)[1] == honest
    more = evaluated.bench("audit", "--permutations", "29", "--candidate", "weak")
    assert "weak: 10 permutations to refit" in more.stderr
    found = audit(evaluated)["permutation"]
    assert (
        found["count"] == 29 and "only 1 of the 2" in found["detail"] and numbers(found)[0] > 0.05
    )
    assert evaluated.board() == board
    assert stages_run(evaluated.run("dvc", "repro").stdout) == ["inventory"]


def test_features_that_name_the_patient_and_the_site_are_exposed(tmp_path):
    random, lines = np.random.default_rng(0), ["sample,patient,label,site"]
    own, sites = random.normal(size=(60, 80)), random.normal(size=(4, 80))
    (tmp_path / "f").mkdir()
    for n in range(240):
        patient = n // 4
        np.save(
            tmp_path / f"f/{n}.npy", own[patient] + sites[patient % 4] + random.normal(0, 0.1, 80)
        )
        lines.append(f"{n},TCGA-AB-{patient:04},{'ABC'[patient % 3]},site {patient % 4}")
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    shell = Shell(tmp_path)
    shell.bench("init", ".", "--table", "labels.csv", "--classes", "A,B,C")
    shell.bench("submit", shell.candidate("c", features="f"))
    checks = audit(shell, "--inflation")
    leaky, honest, *_ = numbers(checks["inflation_image_split"])
    assert leaky > 0.9 and abs(honest) < 0.3 and "permutation" not in checks
    assert [checks[n]["status"] for n in ("site_from_features", "contamination")] == ["warn"] * 2
    assert checks["site_label"]["status"] == "pass"

    shell.edit("params.yaml", "holdout: patient", "holdout: site")
    by_patient = numbers(audit(shell, "--permutations", "3")["inflation_image_split"])[1]
    assert by_patient == honest  # and not the score with sites held out
    assert "inflation_image_split" not in audit(shell, "--permutations", "0")
