import json

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.features.store import FeatureStore
from tests.support import SHARED, Shell, needs_real_data

pytestmark = needs_real_data


def assert_matches_scikit_learn(shell, name, features):
    labels = {r["sample"]: r["label"] for r in shell.query("FROM manifest WHERE status = 'hard'")}
    bags = FeatureStore(shell.folder / "store/features" / features).bags(list(labels))
    vectors = {sample: bag.astype(float).mean(0) for sample, bag in zip(labels, bags, strict=True)}
    splits = pl.DataFrame(
        shell.query("SELECT repeat, fold, sample FROM splits WHERE role = 'train'")
    )
    stored = pl.DataFrame(shell.query(f"FROM predictions WHERE name = '{name}'"))
    for choice in shell.query(f"FROM inner_scores WHERE chosen AND name = '{name}'"):
        train, test = (
            t.filter(repeat=choice["repeat"], fold=choice["fold"]) for t in (splits, stored)
        )
        head = LogisticRegression(**json.loads(choice["settings"]), tol=1e-8, solver="newton-cg")
        model = make_pipeline(StandardScaler(), head)
        model.fit([vectors[s] for s in train["sample"]], [labels[s] for s in train["sample"]])
        expected = model.predict_proba([vectors[s] for s in test["sample"]])
        np.testing.assert_allclose(test["probabilities"].to_list(), expected, atol=5e-3)
        assert np.mean(expected.argmax(1) == test["predicted"].to_numpy()) > 0.995


def test_ebhi_gives_the_known_scores(tmp_path):
    shell, known = Shell(tmp_path), {"resnet50": 0.90, "dinov2-s": 0.94}
    shell.bench("init", ".", "--recipe", "ebhi", "--root", SHARED / "ebhi", "--pool", "none")
    for name in known:
        (tmp_path / "c.yaml").write_text(f"name: {name}\nencoder: {name}\nhead: softmax\n")
        shell.bench("submit", "--no-run", "c.yaml")
    shell.repro()
    counts = shell.query("SELECT count(*) AS n FROM manifest GROUP BY label ORDER BY label")
    assert [row["n"] for row in counts] == [76, 639, 186, 795, 10]
    assert "249 patients" in shell.bench("leaderboard").stdout
    assert "GTGT2012149" in {r["check"]: r["detail"] for r in shell.rows("audit")}["duplicates"]
    for name, qwk in known.items():
        assert shell.board()[name]["value"] == pytest.approx(qwk, abs=0.03)
        assert_matches_scikit_learn(shell, name, f"{name}-whole")


def test_kirc_bags_give_the_known_score_by_patient_and_less_by_site(tmp_path):
    shell = Shell(tmp_path)
    columns = ("patient=case_id", "sample=slide_id", "label=histological_grade")
    columns += ("site=tissue_source_site",)
    options = [part for column in columns for part in ("--column", column)]
    shell.bench(
        "init", ".", "--table", SHARED / "kirc/labels.csv", "--classes", "G1,G2,G3,G4", *options
    )
    shell.bench("submit", shell.candidate("hipt", features=SHARED / "kirc/bags"))
    by_patient = shell.board()["hipt"]
    assert by_patient["value"] == pytest.approx(0.43, abs=0.05)
    assert_matches_scikit_learn(shell, "hipt", "imported-bags")
    assert len({row["site"] for row in shell.rows("show", "hipt", "--section", "sites")}) == 16

    shell.edit("params.yaml", "holdout: patient", "holdout: site")
    shell.repro()
    by_site = shell.board()["hipt"]
    assert by_site["value"] == pytest.approx(0.28, abs=0.05)
    assert by_site["high"] < by_patient["low"]
    assert_matches_scikit_learn(shell, "hipt", "imported-bags")
