import pytest

from bench.cohort.labels import Labels
from bench.cohort.manifest import build_manifest
from bench.cohort.rows import Row
from bench.spec.errors import BenchError
from bench.spec.params import Cohort

SIZES = Cohort(recipe="tp53", root="images")


@pytest.mark.parametrize(
    ("label", "allowed"),
    [
        ("Small", [0]),
        (" medium ", [1]),
        ("Small | Large", [0, 2]),
        ("20", [0]),
        ("21", [1]),
        ("35.0", [1]),
        ("12-20", [0]),
        ("20-30", [0, 1]),
        ("20 – 30", [0, 1]),
        ("80-90", [1, 2]),
        ("80+", [1, 2]),
        ("150+", [2]),
        (">80", [2]),
        ("≥80", [1, 2]),
        ("15-200", [0, 1, 2]),
        ("12-20|100-150", [0, 2]),
    ],
)
def test_a_label_allows_every_class_that_it_touches(label, allowed):
    assert Labels(SIZES).allowed(label) == allowed


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ("Meduim", 'Did you mean "Medium"'),
        ("5", "count 5, which is in no band"),
        ("5-15", "count 5, which is in no band"),
        ("30-20", "not one of"),
        ("Dec-20", "is a date"),
        ("2020-12-20 00:00:00", "is a date"),
        ("Small|", "not one of"),
    ],
)
def test_other_labels_are_refused_with_the_cause(label, message):
    with pytest.raises(ValueError, match=message):
        Labels(SIZES).allowed(label)


def test_classes_keep_the_order_given():
    labels = Labels(Cohort(table="t", classes=["10", "9", "1"]))
    assert [labels.allowed(name) for name in ("1", "9.0", "10")] == [[2], [1], [0]]


def row(sample, patient, label="Small", **cells):
    return Row(f"labels.csv, row {sample}", sample, patient=patient, label=label, **cells)


def test_relations_chain_through_samples_that_are_not_scored():
    manifest = build_manifest(
        [
            row("1", "e", lesion="L"),
            row("2", "d", "20-30", lesion="l", field="F"),
            row("3", "c", None, field="F", canonical="no", pixels="x"),
            row("4", "b07", pixels="x"),
            row("5", "B 7"),
            row("6", "z", lesion="NA"),
            row("7", "y", lesion="NA"),
        ],
        SIZES,
    )
    assert manifest["component"].to_list() == ["B 7"] * 5 + ["z", "y"]
    assert manifest["status"].to_list()[:4] == ["hard", "partial", "view", "hard"]
    assert manifest["label"].to_list()[:4] == [0, None, None, 0]


def test_lesions_can_be_numbered_within_each_patient():
    rows = [row("1", "a", lesion="1"), row("2", "b", lesion="1")]
    cohort = SIZES.model_copy(update={"numbered_per_patient": ["lesion"]})
    assert build_manifest(rows, cohort)["component"].to_list() == ["a", "b"]


def test_every_problem_is_listed_at_once():
    rows = [
        row("2", None, "Tiny"),
        row("3", "a", None),
        row("4", "a", canonical="maybe", mpp="-1"),
        Row("labels.csv, row 5", "4", patient="a", label="Small"),
    ]
    with pytest.raises(BenchError) as caught:
        build_manifest(rows, SIZES)
    heading, *lines = str(caught.value).splitlines()
    assert heading == "6 problems:"
    assert [line.split(":")[0][-1] for line in lines] == list("223445")


@pytest.mark.parametrize("patient", ["#N/A", "#REF!", "-", "?", "n/a", "Unknown"])
def test_a_placeholder_is_no_patient(patient):
    with pytest.raises(BenchError, match="the patient is missing"):
        build_manifest([row("2", patient)], SIZES)


def test_an_empty_canonical_beside_a_true_one_is_ambiguous():
    rows = [row("2", "a", field="F", canonical="yes"), row("3", "a", field="F")]
    with pytest.raises(BenchError, match="row 3: canonical is empty"):
        build_manifest(rows, SIZES)
