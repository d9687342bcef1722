"""The audit's lines on features: whether they give the site away, and where they were learnt."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from bench.compute.files import digest, read_json, write_json
from bench.features.contamination import cohort_sources, trained_on
from bench.features.store import FeatureStore
from bench.spec.params import Params
from bench.spec.phrases import first_few
from bench.splits.checks import Check, verdict
from bench.splits.sites import site_names
from bench.stats.probing import probe_accuracy
from bench.workspace.layout import Workspace
from bench.workspace.registry import Registry

MOST_PROBED = 2000
# The share of the way from guessing the commonest site to always being right.
TELLING = 0.25


def feature_checks(workspace: Workspace, samples: pl.DataFrame, params: Params) -> Iterator[Check]:
    """Of the feature sets that are ready."""
    wanted = set(samples["sample"])
    sets = {
        s: FeatureStore(workspace.feature_folder(s)) for s in Registry.load(workspace).feature_sets
    }
    stores = {slug: store for slug, store in sets.items() if wanted <= store.keys().keys()}
    if not stores:
        return
    sited = samples.with_columns(site_names(samples)).drop_nulls("site")
    if sited["site"].n_unique() > 1:
        vectors = {s: each for s, each in stores.items() if each.record()["precision"] != "uint8"}
        if vectors:
            yield _site_from_features(workspace, vectors, sited, params)
    yield _contamination(stores, sources_of(samples, params))


def sources_of(samples: pl.DataFrame, params: Params) -> list[str]:
    names = pl.concat([samples[column] for column in ("sample", "patient", "path")]).drop_nulls()
    return cohort_sources(names, params.cohort.sources)


def _site_from_features(
    workspace: Workspace, stores: dict[str, FeatureStore], sited: pl.DataFrame, params: Params
) -> Check:
    probed = sited[np.sort(np.random.default_rng(0).permutation(len(sited))[:MOST_PROBED])]
    sites, clusters = (
        np.unique(probed[column].to_numpy(), return_inverse=True)[1]
        for column in ("site", "component")
    )
    accuracies = {}
    for slug, store in stores.items():
        key = digest([store.fingerprint(), probed["sample", "site", "component"].rows()])
        if not (memo := workspace.local / "probes" / key).exists():
            bags = store.bags(probed["sample"].to_list())
            features = np.stack([bag.mean(0, dtype=np.float64) for bag in bags])
            write_json(memo, probe_accuracy(features, sites, clusters))
        accuracies[slug] = read_json(memo)
    guess = np.bincount(sites).max() / len(sites)
    telling = sum(each > guess + TELLING * (1 - guess) for each in accuracies.values())
    ranked = sorted(accuracies.items(), key=lambda pair: -pair[1])
    detail = (
        "a linear probe names the site of unseen patients from "
        f"{first_few([f'{slug} {share:.0%}' for slug, share in ranked])} of the time; "
        f"the commonest site is {guess:.0%}"
    )
    if telling and params.protocol.holdout != "site":
        advice = ". A model can learn the site in place of the label: try `holdout: site`"
        return Check("site_from_features", "warn", telling, detail + advice)
    return Check("site_from_features", "pass", telling, detail)


def _contamination(stores: dict[str, FeatureStore], sources: list[str]) -> Check:
    found = [
        f"{slug} ({'trained' if seen else 'may have been trained'} on {source})"
        for slug, store in stores.items()
        for source in sources
        if (seen := trained_on(store.record().get("encoder"), source)) is not False
    ]
    clean = f"no encoder was trained on {', '.join(sources)}"
    if not sources:
        clean = "nothing to check: the ids name no public collection, nor does cohort.sources"
    return verdict("contamination", "warn", found, "an encoder may have seen these slides", clean)
