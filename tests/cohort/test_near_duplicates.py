from dataclasses import replace

import polars as pl
import pytest

from bench.cohort.manifest import build_manifest, scored_samples
from bench.cohort.near_duplicates import FOUND, name_pairs, unexpected
from bench.cohort.rows import Row
from bench.spec.errors import BenchError, SettingsError
from bench.spec.params import Cohort
from bench.spec.protocol import Protocol
from bench.spec.settings_file import check_settings
from bench.splits.audit import audit
from bench.splits.drawing import draw_splits
from bench.splits.gate import with_partial_samples

GIVEN = {"table": "t.csv", "classes": ["a", "b"]}
COHORT = Cohort(**GIVEN)
ROWS = [
    Row("", f"s{n:02}", patient=f"p{n:02}", label="ab"[n % 2], pixels=f"x{n}") for n in range(30)
]


def found(*pairs):
    rows = [(f"x{a}", f"x{b}", 0.9, 1.0, False, 0) for a, b in pairs]
    return pl.DataFrame(rows, schema=FOUND, orient="row")


def drawn(manifest):
    return draw_splits(scored_samples(manifest), COHORT.classes, Protocol())


def test_pairs_chain_into_one_component_and_the_audit_fails_on_older_splits():
    apart = build_manifest(ROWS, COHORT)
    splits = drawn(apart).to_frame(apart["sample"])
    joined = build_manifest(ROWS, COHORT, [("x2", "x3"), ("x1", "x2")])
    assert joined["component"][:5].to_list() == ["p00", "p01", "p01", "p01", "p04"]
    checks = {each.check: each for each in audit(joined, splits, COHORT.classes)}
    assert checks["near_duplicate"].status == "fail" and "s01" in checks["near_duplicate"].detail
    assert "p01 + p02 + p03 (near-duplicates)" in checks["joined_patients"].detail


def test_a_manifest_from_before_the_search_can_still_be_audited():
    manifest = build_manifest(ROWS, COHORT).drop("near_duplicate")
    checks = audit(manifest, drawn(manifest).to_frame(manifest["sample"]), COHORT.classes)
    assert {each.status for each in checks} == {"pass"}


def test_a_partial_sample_never_trains_while_its_copy_is_held_out():
    partial = Row("", "t", patient="q", label="a|b", pixels="y")
    manifest = build_manifest([*ROWS, partial], COHORT, [("x0", "y")])
    _, gated = with_partial_samples(manifest, drawn(manifest))
    assert all((30 in train) == (0 in train) for train, _ in gated.outer())


def test_copies_that_leave_too_few_components_are_named_as_the_cause():
    manifest = build_manifest(ROWS, COHORT, [("x0", f"x{n}") for n in range(1, 28)])
    with pytest.raises(BenchError, match=r"Near-duplicate images join the patients p00.*not_cop"):
        drawn(manifest)


def test_pairs_across_patients_come_first_and_declared_or_dismissed_ones_are_not_shown():
    rows = [
        *(replace(row, patient="P0", field="f") for row in ROWS[:2]),
        replace(ROWS[2], patient="p00"),
        *ROWS[3:],
    ]
    cohort = Cohort(**GIVEN, not_copies=[("s06", "s05")])
    pairs = name_pairs(found((0, 1), (0, 2), (3, 4), (5, 6), (7, 99)), rows, cohort)
    assert pairs.select("other", "status").rows() == [
        ("s04", "joined"),
        ("s06", "dismissed"),
        ("s01", "joined"),
        ("s02", "joined"),
    ]
    assert unexpected(pairs)["other"].to_list() == ["s04", "s02"]


def test_a_wrong_list_of_pairs_is_refused():
    with pytest.raises(SettingsError, match=r'no sample "s011"\. Did you mean'):
        name_pairs(found(), ROWS, Cohort(**GIVEN, not_copies=[("s011", "s02")]))
    with pytest.raises(SettingsError, match="not_copies: list pairs of sample ids"):
        check_settings(GIVEN | {"not_copies": ["s1", "s2"]}, Cohort, "params.yaml")
