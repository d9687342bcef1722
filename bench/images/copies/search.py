"""From image files to confirmed pairs."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from bench.compute.progress import track
from bench.compute.threads import threaded_map
from bench.images.copies.cache import SignatureCache
from bench.images.copies.candidates import Shortlist
from bench.images.copies.confirmation import Match, confirm
from bench.images.copies.neighbours import NEIGHBOURS
from bench.images.copies.signatures import signature_of
from bench.images.reading import read_rgb
from bench.spec.errors import BenchError
from bench.stats.linkage import linked


class Pair(NamedTuple):
    first: str  # sorts before `second`
    second: str
    match: Match


def find_copies(paths: Iterable[Path]) -> list[Pair]:
    """The near-duplicates among fields, each named `str(path)`. Slides must be left out."""
    with tempfile.TemporaryDirectory() as folder:
        return find_cached({str(path): path for path in paths}, Path(folder) / "signatures")


def find_cached(files: Mapping[str, Path], cache_file: Path) -> list[Pair]:
    """Pairs of keys. A file is read only if its key, which must follow its content, is new."""
    keys = sorted(files)
    with closing(SignatureCache(cache_file)) as cache:
        add_signatures({key: files[key] for key in keys if key not in cache}, cache)
        return search(keys, cache)


def add_signatures(files: Mapping[str, Path], cache: SignatureCache) -> None:
    made = threaded_map(lambda key: (key, signature_of(read_named(files[key]))), files)
    cache.add(track(made, len(files), "Reading images for near-duplicates"))


def search(keys: Sequence[str], cache: SignatureCache) -> list[Pair]:
    shortlist = Shortlist((cache[key] for key in keys), len(keys))
    tried = shortlist.pairs(np.arange(len(keys), dtype=np.int32))
    found = _confirmed(sorted(tried), keys, cache)
    if found:
        groups = linked(len(keys), *np.transpose(list(found)))
        # Close copies, such as a focus series, fill each other's neighbours and hide looser ones.
        if (sizes := np.bincount(groups)).max() > NEIGHBOURS:
            further = shortlist.pairs(groups, asking=sizes[groups] > 1) - tried
            found |= _confirmed(sorted(further), keys, cache)
    return [Pair(keys[one], keys[other], found[one, other]) for one, other in sorted(found)]


def _confirmed(
    pairs: list[tuple[int, int]], keys: Sequence[str], cache: SignatureCache
) -> dict[tuple[int, int], Match]:
    loaded = ((cache[keys[one]], cache[keys[other]]) for one, other in pairs)
    matches = track(threaded_map(lambda both: confirm(*both), loaded), len(pairs), "Comparing")
    return {pair: match for pair, match in zip(pairs, matches, strict=True) if match}


def read_named(path: Path) -> Image.Image:
    try:
        return read_rgb(path)
    except BenchError as error:
        raise BenchError(f"{path} {error}. Replace the file, or leave it out.") from error
