import json
import shutil

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score, log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.evaluation.candidate import evaluate_candidate
from bench.evaluation.final_model import Finalist, ensembled, selected
from bench.evaluation.selection import Complexity
from bench.spec.protocol import Protocol
from bench.splits.drawing import draw_splits
from bench.splits.folds import TEST, UNUSED
from bench.splits.whole_cohort import WholeCohort, whole_cohort
from bench.workspace.layout import Workspace
from bench.workspace.standings import Standings
from tests.exports.conftest import CANDIDATES
from tests.exports.export_support import (
    assert_saved_equals_fitted,
    call,
    chances,
    edit,
    refusal,
    rows,
    run_stages,
)


def folders(about):
    whole = ("exact", "adamw", "both:whole")
    return [
        f"--features={each.name}=secret-{'whole' if each.name in whole else 'tiles'}"
        for each in about.imported
    ]


@pytest.mark.parametrize("name", [*CANDIDATES, "selector", "ensemble"])
def test_the_saved_model_is_the_fitted_one_and_names_nobody(trained, tmp_path, name):
    fitted, found = assert_saved_equals_fitted(trained, name, tmp_path / "m", folders)
    about = fitted.description
    assert {row["in_training"] for row in found} == {"features"}
    assert (len(about.members) > 1) == (name == "ensemble")
    assert about.training.samples == 71 + any(each.name == "partial" for each in about.members)
    [row] = (row for row in rows(trained, "leaderboard") if row["name"] == name)
    assert "| qwk | {value:.3f} | {low:.3f} to {high:.3f} |".format(**row) in fitted.card
    assert "For research, not diagnosis." in fitted.card and "repeat another" in fitted.card
    for file in (tmp_path / "m").iterdir():
        for secret in ("oldcase", "oldslide", "secret", "labels.csv", trained.name):
            assert secret.encode() not in file.read_bytes(), file


def test_setting_fit_and_temperature_equal_scikit_learns(trained, model, new):
    standings = Standings(Workspace(trained))
    samples, protocol = standings.audited.samples, standings.params.protocol
    x = np.array([np.load(trained / f"secret-whole/{s}.npy") for s in samples["sample"]])
    y = samples["label"].to_numpy()
    inner = whole_cohort(samples, standings.audited.splits, 3, protocol).inner()

    def fit(c, among):
        head = LogisticRegression(C=c, tol=1e-10, solver="newton-cg")
        return make_pipeline(StandardScaler(), head).fit(x[among], y[among])

    def score(c):
        pairs = ((y[test], fit(c, train).predict(x[test])) for train, test in inner)
        return np.mean([cohen_kappa_score(*pair, weights="quadratic") for pair in pairs])

    c = max((0.01, 0.1, 1, 10), key=score)
    logits = np.concatenate([fit(c, train).decision_function(x[test]) for train, test in inner])
    truth = np.concatenate([y[test] for _, test in inner])
    temperature = minimize_scalar(
        lambda t: log_loss(truth, softmax(logits / t, 1)), bounds=(0.05, 20)
    ).x
    assert json.loads((model / "model.json").read_text())["members"][0]["setting"]["C"] == c
    found = rows(new, "predict", model, "secret-whole")
    logits = fit(c, slice(None)).decision_function([np.load(new / row["sample"]) for row in found])
    np.testing.assert_allclose(chances(found), softmax(logits / temperature, 1), atol=2e-3)


def test_on_an_outer_training_set_the_procedures_give_that_folds_predictions(trained):
    standings = Standings(Workspace(trained))
    audited = standings.audited
    roles = audited.splits.roles[:1, :1]
    training_set = WholeCohort(np.where(roles == TEST, UNUSED, roles))
    finalists, jobs = [], list(standings.runs.values())
    for job in jobs[:-1]:
        done = evaluate_candidate(job.learner, job.bags, audited.manifest, training_set, "qwk", 0)
        complexity = Complexity(**job.results.record["complexity"])
        finalists.append(Finalist(job.candidate.name, 1, complexity, job.learner.head, done))
    standings.candidates.pop()  # a network's inner seeds follow the number of outer folds
    procedures = {"selector": selected(finalists), "ensemble": ensembled(finalists, True)}
    for name, (places, final) in procedures.items():
        board = standings.predictions(name).filter(repeat=0, fold=0)
        bags = [jobs[at].bags(board["sample"].to_list()) for at in places]
        found = final.combine([m.model.output(b) for m, b in zip(final.members, bags, strict=True)])
        np.testing.assert_allclose(found.calibrated, board["calibrated"].to_list(), atol=1e-3)
        assert found.predicted.tolist() == board["predicted"].to_list()


@given(st.integers(0, 10**6), st.integers(2, 4))
def test_inner_folds_keep_components_whole_and_the_refit_takes_everyone(seed, folds):
    patients = np.random.default_rng(seed).integers(0, 30, 90)
    ids = patients.astype(str)
    samples = pl.DataFrame({"patient": ids, "component": ids, "label": patients % 2})
    protocol = Protocol(repeats=1, inner_folds=folds, seed=seed)
    splits = whole_cohort(samples, draw_splits(samples, ["a", "b"], protocol), 2, protocol)
    assert [part.train.tolist() for part in splits.outer()] == [list(range(90))]
    assert sorted(np.concatenate([test for _, test in splits.inner()])) == list(range(90))
    for train, test in splits.inner():
        assert not set(patients[train]) & set(patients[test])
        assert set(patients[test] % 2) == {0, 1}


def test_a_stale_board_is_refused_and_sites_stay_whole_with_nominal_classes(trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "study")
    registry = json.loads((folder / "leaderboard/registry.json").read_text())
    kept = {k: v for k, v in registry["candidates"].items() if k in ("exact", "both")}
    (folder / "leaderboard/registry.json").write_text(json.dumps(registry | {"candidates": kept}))
    changes = {"holdout: patient": "holdout: site", "cohort:\n": "cohort:\n  nominal: true\n"}
    edit(folder / "params.yaml", changes)
    assert "out of date" in refusal(folder, "export", "exact", "-o", "m", status=1)
    assert not (folder / "m").exists()

    run_stages(folder)
    fitted, _ = assert_saved_equals_fitted(folder, "ensemble", tmp_path / "m", folders)
    assert fitted.description.estimate.metric == "balanced_accuracy"
    assert "inner folds of whole sites" in fitted.card
    standings = Standings(Workspace(folder))
    samples, splits = standings.audited.samples, standings.audited.splits
    for train, test in whole_cohort(samples, splits, 3, standings.params.protocol).inner():
        assert not set(samples["site"][train]) & set(samples["site"][test])


def test_an_export_is_reproducible_and_an_unknown_name_is_explained(trained, model, tmp_path):
    call(trained, "export", "exact", "-o", tmp_path / "again")
    assert (tmp_path / "again/export.json").read_bytes() == (model / "export.json").read_bytes()
    assert '"exact"?' in refusal(trained, "export", "exakt", "-o", tmp_path / "x", status=2)
