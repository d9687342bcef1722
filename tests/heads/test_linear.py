import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from statsmodels.miscmodels.ordinal_model import OrderedModel

from bench.heads.catalogue import HEADS
from bench.heads.fits import Fit
from bench.heads.linear import exact
from bench.spec.grid import Setting
from bench.splits.folds import Partition
from benchmarks.cohorts import make_cohort
from benchmarks.plain_heads import scikit_learn_fit, standardised, torch_fit


def train(cohort, fits, head="softmax", solver="exact"):
    return cohort.trainer(head, solver)(fits)


def first_rows(cohort, **setting):
    cut = 2 * len(cohort.labels) // 3
    return Fit(Partition(np.arange(cut), np.arange(cut, len(cohort.labels))), Setting(**setting))


def in_float64(cohort):
    return cohort._replace(features=cohort.features.astype(float))


@pytest.mark.parametrize("shape", [(90, 400), (300, 30), (150, 120), (60, 1)])
@pytest.mark.parametrize("classes", [2, 4])
def test_exact_softmax_equals_logistic_regression(shape, classes):
    cohort = in_float64(make_cohort(*shape, 30, classes))
    fits = [first_rows(cohort, C=c) for c in (0.01, 1, 10)]
    for fit, ours in zip(fits, train(cohort, fits), strict=True):
        theirs = scikit_learn_fit(cohort, fit, 1e-10, "newton-cg")
        assert ours.converged
        np.testing.assert_allclose(
            ours.output.probabilities, theirs.output.probabilities, atol=3e-4
        )
        np.testing.assert_allclose(ours.model.weights, theirs.model.weights, atol=1e-3)


def test_balanced_class_weights_equal_scikit_learns():
    cohort = in_float64(make_cohort(150, 10, 30, 5))
    cohort = cohort._replace(labels=cohort.labels.clip(max=2), classes=3)
    fit = first_rows(cohort, C=0.3, solver={"class_weights": "balanced"})
    rows, held_out = standardised(cohort, fit)
    theirs = LogisticRegression(C=0.3, class_weight="balanced", tol=1e-10)
    expected = theirs.fit(rows, cohort.labels[fit.partition.train]).predict_proba(held_out)
    np.testing.assert_allclose(train(cohort, [fit])[0].output.probabilities, expected, atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3, 5])
def test_proportional_odds_equals_statsmodels(classes):
    cohort = in_float64(make_cohort(400, 4, 100, classes))
    fit = first_rows(cohort, C=1e8)
    rows, held_out = standardised(cohort, fit)
    model = OrderedModel(cohort.labels[fit.partition.train], rows, distr="logit")
    theirs = model.fit(method="newton", maxiter=200, disp=False)
    [ours] = train(cohort, [fit], "proportional-odds")
    np.testing.assert_allclose(ours.model.weights[0], theirs.params[:4], atol=2e-3)
    np.testing.assert_allclose(ours.output.probabilities, theirs.predict(held_out), atol=1e-4)


def test_exact_coral_reaches_the_minimum_that_scipy_finds():
    cohort = in_float64(make_cohort(90, 12, 30, 3))
    fit = first_rows(cohort, C=0.5)
    rows, held_out = standardised(cohort, fit)
    sign = np.where(cohort.labels[fit.partition.train, None] > np.arange(2), 1, -1)

    def objective(x):
        return np.logaddexp(0, -sign * ((rows @ x[2:])[:, None] - x[:2])).sum() + x[2:] @ x[2:]

    best = minimize(objective, np.zeros(14), tol=1e-10).x
    [ours] = train(cohort, [fit], "coral")
    np.testing.assert_allclose(
        ours.output.logits, (held_out @ best[2:])[:, None] - best[:2], atol=1e-3
    )


@pytest.mark.parametrize("head", ["softmax", "coral"])
@pytest.mark.parametrize("dropout", [0, 0.2])
def test_adamw_equals_a_plain_torch_loop(head, dropout):
    cohort = make_cohort(90, 40, 30, 3)
    fit = first_rows(cohort, C=0.1, dropout=dropout)
    [ours], theirs = train(cohort, [fit], head, "adamw"), torch_fit(cohort, fit, head, True)
    assert ours.steps == theirs.steps < 500
    np.testing.assert_allclose(ours.output.probabilities, theirs.output.probabilities, atol=1e-3)


def test_adamw_does_not_stop_while_it_overshoots():
    cohort = make_cohort(90, 1536, 30, 3)
    fits = [first_rows(cohort, C=1)]
    [rough], [minimum] = train(cohort, fits, solver="adamw"), train(cohort, fits)
    assert np.linalg.norm(rough.model.weights) == pytest.approx(
        np.linalg.norm(minimum.model.weights), rel=0.05
    )


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize(("solver", "dropouts"), [("exact", [0]), ("adamw", [0, 0.2])])
def test_a_batch_equals_the_same_fits_made_singly(head, solver, dropouts):
    cohort = make_cohort(80, 100, 20, 3)
    splits = cohort.splits(repeats=1)
    partitions = [*splits.inner()[:3], splits.outer()[1]]  # of unequal sizes
    fits = [Fit(p, Setting(C=c, dropout=d)) for p in partitions for c in (0.1, 1) for d in dropouts]
    for fit, batched in list(zip(fits, train(cohort, fits, head, solver), strict=True))[::3]:
        [alone] = train(cohort, [fit], head, solver)
        np.testing.assert_allclose(
            batched.output.probabilities, alone.output.probabilities, atol=2e-3
        )


def test_gaps_are_filled_with_the_training_median():
    cohort = in_float64(make_cohort(90, 8, 30, 3))
    cohort.features[np.random.default_rng(0).random((90, 8)) < 0.2] = np.nan
    fit = first_rows(cohort, C=1)
    imputer = SimpleImputer(strategy="median").fit(cohort.features[fit.partition.train])
    filled = cohort._replace(features=imputer.transform(cohort.features))
    expected = scikit_learn_fit(filled, fit, 1e-10).output.probabilities
    np.testing.assert_allclose(train(cohort, [fit])[0].output.probabilities, expected, atol=1e-4)


@pytest.mark.parametrize("solver", ["exact", "adamw"])
def test_constant_features_and_large_means_change_nothing(solver):
    cohort = in_float64(make_cohort(90, 8, 30, 3))
    odd = np.column_stack([cohort.features + 1e7, np.full(90, 0.1), np.full(90, np.nan)])
    odd[-1, 8] = 1e6  # constant in training alone
    fits = [first_rows(cohort, C=0.1)]
    [plain], [shifted] = (
        train(c, fits, solver=solver) for c in (cohort, cohort._replace(features=odd))
    )
    np.testing.assert_allclose(shifted.output.probabilities, plain.output.probabilities, atol=1e-3)


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("width", [3, 200])
def test_features_that_say_nothing_give_the_prior(head, width):
    cohort = make_cohort(90, width, 30, 3)
    fit = first_rows(cohort, C=1)
    [fitted] = train(cohort._replace(features=np.ones((90, width))), [fit], head)
    prior = cohort.allowed[fit.partition.train].mean(0)
    assert fitted.converged
    np.testing.assert_allclose(fitted.output.probabilities[0], prior, atol=1e-4)


def test_a_fit_that_runs_out_of_steps_says_so(monkeypatch):
    monkeypatch.setattr(exact, "MOST_SINGLE_STEPS", 2)
    monkeypatch.setattr(exact, "MOST_DOUBLE_STEPS", 2)
    cohort = make_cohort(90, 20, 30, 3)
    assert not train(cohort, [first_rows(cohort, C=10)])[0].converged
