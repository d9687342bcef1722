import json

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score, f1_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.evaluation.nested import evaluate_nested
from bench.spec.grid import Setting
from benchmarks.cohorts import make_cohort

CS = (0.001, 0.05, 5)


def test_nested_evaluation_equals_one_written_with_scikit_learn():
    cohort = make_cohort(90, 25, 45, 3)
    x, y, splits = cohort.features.astype(float), cohort.labels, cohort.splits(repeats=2)
    train = cohort.trainer()
    result = evaluate_nested(train, y, splits, [Setting(C=c) for c in CS], "qwk")

    chosen = set()
    for repeat, fold in np.ndindex(2, 5):
        roles = splits.roles[repeat, fold]
        inner, rows, labels = roles[roles >= 0], x[roles >= 0], y[roles >= 0]
        trials = []
        for c in CS:
            model = make_pipeline(StandardScaler(), LogisticRegression(C=c, tol=1e-9, max_iter=999))
            guess = cross_val_predict(model, rows, labels, cv=PredefinedSplit(inner))
            pairs = [(labels[inner == k], guess[inner == k]) for k in range(3)]
            qwk = np.mean([cohen_kappa_score(*pair, weights="quadratic") for pair in pairs])
            f1 = np.mean([f1_score(*pair, average="macro") for pair in pairs])
            trials.append((qwk, f1, -c, model, guess))
        *_, minus_c, model, guess = max(trials, key=lambda trial: trial[:3])
        chosen.add(minus_c)

        outer, out_of_fold, scores = (
            table.filter(repeat=repeat, fold=fold) for table in result[:3]
        )
        assert scores["score"].to_list() == pytest.approx([trial[0] for trial in trials])
        assert scores["macro_f1"].to_list() == pytest.approx([trial[1] for trial in trials])
        assert json.loads(scores.filter("chosen")["settings"].item()) == {"C": -minus_c}
        assert out_of_fold.sort("row")["predicted"].to_list() == guess.tolist()
        expected = model.fit(rows, labels).predict_proba(x[roles < 0])
        np.testing.assert_allclose(outer["probabilities"].to_list(), expected, atol=1e-3)
        np.testing.assert_allclose(outer["score"], expected @ [0, 1, 2], atol=1e-3)
    assert len(chosen) > 1
