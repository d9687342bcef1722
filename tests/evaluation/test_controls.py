import numpy as np
import polars as pl
import pytest

from bench.evaluation.control_scores import permutation_p
from bench.evaluation.permuting import donors, movable_share, peers
from bench.features.catalogue import ENCODERS
from bench.features.contamination import cohort_sources, trained_on
from bench.stats.probing import probe_accuracy
from benchmarks.permutations import p_value


def test_whole_components_trade_labels_with_others_of_their_shape():
    components = [*"aabbccdddef", *"ab"]
    status = ["hard"] * 11 + ["partial"] * 2
    samples = pl.DataFrame({"sample": [f"{n:02}" for n in range(13)], "component": components})
    groups = peers(samples.with_columns(status=pl.Series(status)))
    assert movable_share(groups) == 8 / 13
    seen = {"".join(np.array(components)[donors(groups, 0, n)]) for n in range(40)}
    assert seen == {"aabbccdddefab", "aabbccdddfeab", "bbaaccdddefba", "bbaaccdddfeba"}


def test_the_p_value_counts_ties_undefined_scores_and_the_cohort_itself():
    assert permutation_p(0.5, np.array([0.1, 0.5, 0.7, np.nan, -0.2, 0, 0, 0, 0])) == 0.4


def test_the_p_value_is_uniform_with_no_signal_and_least_with_one():
    p = np.array([p_value(seed, 9) for seed in range(30)])
    assert p.mean() == pytest.approx(0.55, abs=0.13) and 0.3 <= np.mean(p <= 0.5) <= 0.7
    assert p_value(0, 19, signal=2) == 0.05


def test_a_probe_finds_a_site_but_not_through_its_patients():
    random, patients = np.random.default_rng(0), np.arange(400) // 4
    sites, own = patients % 4, random.normal(size=(100, 150))[patients]
    assert probe_accuracy(own, sites, patients) < 0.4
    assert probe_accuracy(own + random.normal(size=(4, 150))[sites], sites, patients) > 0.95


def test_contamination_follows_the_ids_and_the_encoders_record():
    assert cohort_sources(["x/tcga-b0-4811-01Z.svs", "007"], ["Tcga", "MSKCC"]) == ["TCGA", "MSKCC"]
    assert cohort_sources(["OCP12_top"], []) == []
    seen = {name: trained_on(ENCODERS[name].model_dump(), "TCGA") for name in ENCODERS}
    assert [seen[name] for name in ("phikon", "uni", "h-optimus-0")] == [True, False, None]
    assert (
        trained_on(ENCODERS["virchow2"].model_dump(), "mskcc") and trained_on(None, "TCGA") is None
    )
