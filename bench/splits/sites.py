"""Site names, and the groups of sites that are held out together."""

import re
import unicodedata

import numpy as np
import polars as pl

from bench.cohort.manifest import NO_ID, NOT_GIVEN
from bench.cohort.relations import patient_key, relation_keys
from bench.spec.text import fold
from bench.stats.arrays import Integers
from bench.stats.linkage import linked


def site_names(samples: pl.DataFrame) -> pl.Series:
    """One spelling for names that differ only in form; null where there is no site.

    `NA` counts as none: taken as a site, it would let its samples' real sites cross.
    """
    spelling: dict[str, str] = {}
    names = {}
    for given in sorted(set(samples["site"].drop_nulls())):
        key = _site_key(given)
        if key not in NOT_GIVEN and not NO_ID.fullmatch(fold(given)):
            names[given] = spelling.setdefault(key, " ".join(given.split()))
    return pl.Series("site", [names.get(given) for given in samples["site"]], pl.String)


def _site_key(name: str) -> str:
    """Without case, accents, punctuation or leading zeros. Keeping two sites together is safe."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return re.sub(r"(?<!\d)[\W_]+|[\W_]+(?!\d)", "", patient_key(plain))


def linked_sites(samples: pl.DataFrame) -> Integers:
    """For each sample, the number of its block: sites joined by the components that they share."""
    sites = np.unique(site_names(samples).to_numpy(), return_inverse=True)[1]
    _, firsts, components = np.unique(samples["component"].to_numpy(), True, True)
    return linked(int(sites.max()) + 1, sites, sites[firsts][components])[sites]


def group_sites(samples: pl.DataFrame, blocks: Integers, least: int) -> Integers:
    """Each sample's outer fold. It looks at no label.

    Blocks of under `least` patients make as many groups of that size as they can. If they cannot
    make one, they join the smallest other block.
    """
    patients = pl.DataFrame({"block": blocks, "patient": relation_keys(samples, "patient")})
    sizes = np.bincount(patients.unique()["block"].to_numpy())
    groups = np.arange(len(sizes))
    small, large = np.flatnonzero(sizes < least), np.flatnonzero(sizes >= least)
    small = small[np.argsort(-sizes[small], kind="stable")]
    if len(large) and sizes[small].sum() < least:
        groups[small] = large[sizes[large].argmin()]
    else:
        groups[small] = len(sizes) + _pack(sizes[small], least)
    return np.unique(groups, return_inverse=True)[1][blocks]


def sites_by_part(samples: pl.DataFrame, parts: Integers) -> list[list[str]]:
    """The names of the sites in each block or fold."""
    named = pl.DataFrame({"part": parts, "site": site_names(samples)}).drop_nulls()
    return named.group_by("part").agg(pl.col("site").unique().sort()).sort("part")["site"].to_list()


def _pack(sizes: Integers, least: int) -> Integers:
    for count in range(int(sizes.sum()) // least, 1, -1):
        loads, packed = np.zeros(count), np.empty(len(sizes), np.int64)
        for at, size in enumerate(sizes):
            packed[at] = loads.argmin()
            loads[packed[at]] += size
        if loads.min() >= least:
            return packed
    return np.zeros(len(sizes), np.int64)
