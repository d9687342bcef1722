"""Which of another tool's names, of files or of rows, belongs to each sample."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from bench.images.sources import PICTURE_SUFFIXES


class Match(NamedTuple):
    own: list[str]
    shared: dict[str, list[str]]  # names that could as well mean these other samples


def composed(name: str) -> str:
    """macOS decomposes the accents in file names."""
    return unicodedata.normalize("NFC", name)


def short_names(sample: str) -> list[str]:
    """`slides/a.svs` may go by that, `slides/a`, `a.svs` or `a`. Other dots are the id's own."""
    sample = composed(sample)
    stem, suffix = posixpath.splitext(sample)
    names = [sample, stem] if suffix.lower() in PICTURE_SUFFIXES else [sample]
    return list(dict.fromkeys([*names, *map(posixpath.basename, names)]))


def match_names(samples: Iterable[str], names: Iterable[str]) -> dict[str, Match]:
    spellings, claims = defaultdict(list), defaultdict(list)
    for name in names:
        spellings[composed(name)].append(name)
    matches = {sample: Match([], {}) for sample in samples}
    for sample in matches:
        for short in short_names(sample):
            if short in spellings:
                claims[short].append(sample)
    for short, claimants in claims.items():
        owners = [sample for sample in claimants if composed(sample) == short] or claimants
        for sample in claimants:
            if owners == [sample]:
                matches[sample].own.extend(spellings[short])
            else:
                matches[sample].shared[spellings[short][0]] = [s for s in owners[:4] if s != sample]
    return matches
