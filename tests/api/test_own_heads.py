import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import bench
from bench.api.candidates import learner_for
from bench.api.columns import cohort_of
from bench.heads.fits import Fit
from bench.heads.learner import Learner
from bench.splits.folds import Partition

GRADES = np.arange(30) % 3
BAGS = list(np.random.default_rng(0).normal(GRADES[:, None, None], 2, (30, 4, 5)))
PARTITION = Partition(np.arange(21), np.arange(21, 30))


def learner(head, nominal=False, **options):
    cohort = cohort_of(["a", "b", "c"], nominal, "test")
    return learner_for("own", bench.Candidate(BAGS, head=head, **options), cohort)


def probabilities(head, partition=PARTITION, **options):
    own = learner(head, **options)
    train = own.trainer(BAGS, np.eye(3, dtype=bool)[GRADES], 0)
    return train([Fit(partition, own.candidate.settings[0])])[0].output.probabilities


class Plain(bench.Link):
    def log_probabilities(self, logits):
        return logits.log_softmax(-2)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"pooling": "max", "solver": {"name": "adamw", "epochs": 5}},
        {"pooling": "gated-attention", "solver": {"epochs": 2}},
    ],
)
def test_a_link_of_one_method_trains_as_softmax_does(options):
    found, expected = probabilities(Plain, **options), probabilities("softmax", **options)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"log_probabilities": lambda _, x: x.log_softmax(-1)}, "do not sum to 1"),
        ({"logits": lambda _, s, b: s - s.mean(-1, True) + b[..., None]}, "other samples or fits"),
        ({"logits": lambda _, s, b: s - s.mean(0, True) + b[..., None]}, "other samples or fits"),
        ({"sample_losses": lambda _, x, allowed: x.mean()}, r"gives the shape \(\)"),
        ({"sample_losses": lambda _, x, a: (x * a).sum(-2) / a.sum(-2)}, "In padding"),
        ({"predict": lambda _, x: x.argmax(-2) + 1}, "class indices from 0 to 2"),
        ({"predict": lambda _, x: 1 / 0}, r"test_own_heads.py, line \d+: ZeroDivisionError"),
        ({"needs_order": True}, "needs ordered classes"),
    ],
)
def test_a_faulty_link_is_refused_before_it_trains(members, message):
    with pytest.raises(bench.BenchError, match=message):
        learner(type("Faulty", (Plain,), members), nominal=True)


def test_logistic_regression_in_a_pipeline_is_the_softmax_head():
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-9))
    found = probabilities(pipeline, grid={"logisticregression__C": "0.1"})
    np.testing.assert_allclose(found, probabilities("softmax", grid={"C": 0.1}), atol=1e-4)
    assert not hasattr(pipeline[-1], "coef_")


def test_an_estimators_grid_may_be_typed_without_brackets():
    own = learner(ExtraTreesClassifier, grid={"max_depth": "2, none"})
    assert [each.options()["max_depth"] for each in own.candidate.settings] == [2, None]


class Descending:
    def fit(self, features, labels):
        self.classes_, counts = (each[::-1] for each in np.unique(labels, return_counts=True))
        self.shares = counts / counts.sum()

    def predict_proba(self, features):
        return np.tile(self.shares, (len(features), 1))


def test_a_class_that_a_fold_lacks_shifts_no_column():
    train = np.array([0, 2, 5, 8])
    partition = Partition(train, np.arange(21, 30))
    assert probabilities(Descending, partition).tolist() == [[0.25, 0, 0.75]] * 9
    rows = np.mean(BAGS, 1)
    expected = LogisticRegression().fit(rows[train], GRADES[train]).predict_proba(rows[21:])
    found = probabilities("sklearn.linear_model:LogisticRegression", partition)
    np.testing.assert_allclose(found, np.insert(expected, 1, 0, axis=1))


def test_an_estimator_is_seeded_and_forgets_an_earlier_fit():
    fresh = ExtraTreesClassifier(3, warm_start=True)
    leaky = ExtraTreesClassifier(3, warm_start=True).fit(np.mean(BAGS, 1), GRADES)
    state = np.random.get_state()[1].copy()
    np.testing.assert_array_equal(probabilities(fresh), probabilities(leaky))
    np.testing.assert_array_equal(np.random.get_state()[1], state)


@pytest.mark.parametrize(
    ("head", "options", "message"),
    [
        (LinearSVC, {}, "no `predict_proba`"),
        (LogisticRegression, {"grid": {"depth": 3}}, "Invalid parameter 'depth'"),
        (LogisticRegression, {"solver": "adamw"}, "Remove `solver`"),
        (LogisticRegression, {"pooling": "attention"}, "write the head as a link"),
        (LogisticRegression, {"labels": "partial"}, "hard labels"),
        (type("Logits", (Descending,), {"predict_proba": lambda _, x: x[:, :3]}), {}, "sum to 1"),
        (type("One", (Descending,), {"predict_proba": lambda _, x: x[:, 0]}), {}, r"shape \(9,\)"),
        (3, {}, "a head is a subclass of bench.Link"),
    ],
)
def test_a_faulty_estimator_is_named(head, options, message):
    with pytest.raises(bench.BenchError, match=message):
        probabilities(head, **options)


def test_a_candidates_text_alone_imports_nothing():
    with pytest.raises(bench.BenchError, match="not to be imported"):
        _ = Learner(learner(Plain).candidate, 3).head
