import numpy as np
import pytest
import torch
from polars.testing import assert_frame_equal
from scipy.optimize import minimize_scalar
from scipy.special import expit, softmax

from bench.cohort.manifest import build_manifest, scored_samples
from bench.cohort.rows import Row
from bench.compute.frames import matrix
from bench.evaluation.calibration import fit_temperature
from bench.evaluation.candidate import evaluate_candidate
from bench.features.bags import WholeAndTiles
from bench.heads.head import Head
from bench.heads.learner import Learner
from bench.spec.candidate import Candidate
from bench.spec.params import Cohort
from bench.spec.protocol import Protocol
from bench.splits import gate_audit
from bench.splits.audit import audit
from bench.splits.drawing import draw_splits
from bench.splits.gate import unseen_folds, with_partial_samples

CLASSES = ["a", "b", "c"]
RANDOM = np.random.default_rng(0)
ROWS = [
    *(Row("", f"h{n:02}", patient=f"p{n // 2}", label=CLASSES[n % 3]) for n in range(80)),
    *(Row("", f"x{n}", patient=f"p{n}", label=["a|b", "b|c", "a|c"][n % 3]) for n in range(30, 44)),
]
MANIFEST = build_manifest(ROWS, Cohort(table="t", classes=CLASSES))
SCORED = scored_samples(MANIFEST)
SPLITS = draw_splits(SCORED, CLASSES, Protocol(repeats=1))
BAGS = {row.sample: RANDOM.normal(0.15 * CLASSES.index(row.label[0]), 1, (3, 40)) for row in ROWS}
PATIENT = {row.sample: row.patient for row in ROWS}


def evaluate(bags=BAGS, manifest=MANIFEST, **settings):
    given = {"name": "c", "encoder": {"features": "f"}, "head": "coral", "grid": {"C": 10}}
    candidate = Candidate.model_validate(given | settings)
    return evaluate_candidate(
        Learner(candidate, 3), lambda ids: [bags[s] for s in ids], manifest, SPLITS, "qwk", 0
    )


def ordinal(logits):
    above = expit(logits)
    return np.column_stack([1 - above[:, 0], above[:, 0] - above[:, 1], above[:, 1]])


@pytest.mark.parametrize(
    ("head", "link"), [("coral", ordinal), ("softmax", lambda x: softmax(x, 1))]
)
def test_each_folds_temperature_minimises_its_inner_nll_and_helps_an_overfitted_head(head, link):
    result = evaluate(head=head)

    def nll(table, probabilities):
        return -np.log(probabilities[np.arange(len(table)), table["label"]]).mean()

    for fold in range(5):
        outer, inner = (table.filter(fold=fold) for table in result[:2])
        logits = matrix(inner["logits"])
        best = minimize_scalar(lambda t, i=inner, x=logits: nll(i, link(x / t)), bounds=(1, 1000)).x
        assert outer["temperature"].to_list() == pytest.approx([best] * len(outer), rel=1e-3)
        expected = link(matrix(outer["logits"]) / best)
        np.testing.assert_allclose(matrix(outer["calibrated"]), expected, atol=1e-3)
    raw, scaled = (matrix(result.predictions[each]) for each in ("probabilities", "calibrated"))
    assert nll(result.predictions, scaled) < 0.8 * nll(result.predictions, raw)


def test_the_partial_label_loss_sums_the_allowed_probabilities():
    logits = np.array([[2.0, -1], [0.5, 0], [-1, -3]])
    allowed = np.array([[1.0, 0, 1], [0, 1, 1], [0, 1, 0]])
    losses = Head.named("coral", 3, partial=True).sample_losses(
        torch.tensor(logits.T), torch.tensor(allowed.T)
    )
    np.testing.assert_allclose(losses, -np.log((ordinal(logits) * allowed).sum(1)))


def test_a_partial_sample_trains_exactly_where_its_patient_does_and_is_never_scored():
    samples, gated = with_partial_samples(MANIFEST, SPLITS)
    ids = samples["sample"].to_numpy()
    for train, held_out in (*gated.outer(), *gated.inner()):
        training = {PATIENT[sample] for sample in ids[train] if sample[0] == "h"}
        expected = {sample for sample, patient in PATIENT.items() if patient in training}
        assert set(ids[train]) == expected
        assert all(sample[0] == "h" for sample in ids[held_out])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {
            "pooling": {"name": "gated-attention", "width": 4},
            "solver": {"name": "adamw", "epochs": 9},
        },
    ],
    ids=["mean", "attention"],
)
def test_a_test_patients_partial_sample_changes_nothing_in_that_fold(settings):
    before, after = (
        evaluate(bags, labels="partial", **settings)
        for bags in (BAGS, BAGS | {"x30": BAGS["x30"] + 9})
    )
    fold = before.predictions.filter(patient="p30")["fold"][0]
    for first, second in zip(before[:3], after[:3], strict=True):
        assert_frame_equal(first.filter(fold=fold), second.filter(fold=fold), check_exact=True)
    assert not before.predictions.equals(after.predictions)
    assert sorted(before.predictions["sample"]) == SCORED["sample"].to_list()


def test_hard_labels_ignore_partial_samples():
    assert evaluate().predictions.equals(evaluate(manifest=SCORED).predictions)


def test_the_audit_reports_the_gate_for_each_fold_and_catches_a_broken_one(monkeypatch):
    def gates():
        checks = audit(MANIFEST, SPLITS.to_frame(SCORED["sample"]), CLASSES)
        return [check for check in checks if check.check == "partial_gate"]

    assert [check.status for check in gates()] == ["pass"] * 5
    assert sum(int(check.detail.split()[4]) for check in gates()) == 10 * 4

    def broken(manifest, splits):
        samples, gated = with_partial_samples(manifest, splits)
        gated.hosts[:] = 0
        return samples, gated

    monkeypatch.setattr(gate_audit, "with_partial_samples", broken)
    assert sum(check.status == "fail" for check in gates()) >= 4


def test_an_unscored_sample_meets_only_a_model_that_never_saw_its_patient():
    samples, gated = with_partial_samples(MANIFEST, SPLITS)
    places = unseen_folds(MANIFEST, SPLITS, MANIFEST.filter(status="partial"))
    assert len(places) == 14
    for _, fold, sample in places.rows():
        assert PATIENT[sample] not in samples["patient"][gated.outer()[fold].train]


def test_whole_and_tiles_pool_to_the_two_vectors_side_by_side():
    [bag] = WholeAndTiles([np.array([[9.0]])], [np.array([[1.0, 2], [3, 4]])])
    assert bag.mean(0).tolist() == [9, 2, 3]


def test_inner_predictions_without_errors_leave_the_temperature_alone():
    logits = np.array([[-1.0, -3], [1, -1], [3, 1]])
    assert fit_temperature(Head.named("coral", 3).link, logits, np.arange(3)) == 1
