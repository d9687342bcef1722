"""Near-duplicates: how many are found, how many are invented, and how the search grows."""

import resource
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from bench.cohort.recipes import recipe_rows
from bench.cohort.relations import linked_groups
from bench.compute.threads import threaded_map
from bench.images.copies.cache import SignatureCache
from bench.images.copies.search import add_signatures, find_copies, search
from bench.images.copies.signatures import Signature, signature_of
from bench.images.reading import read_rgb
from bench.images.sources import find_files
from benchmarks.planted_copies import KINDS, texture
from benchmarks.timing import timed

EBHI = Path(__file__).parents[2] / "shared" / "data" / "ebhi"
_PLANTED_EVERY = 50


def recall(per_kind: int = 100, seed: int = 1) -> Iterator[str]:
    """Hides copies among all of EBHI. The thresholds were set on patients with even numbers."""
    rows = recipe_rows("ebhi", find_files(EBHI))
    patients = {str(EBHI / str(row.path)): str(row.patient) for row in rows}
    random, real = np.random.default_rng(seed), list(patients)
    unseen = random.permutation([name for name in real if int(patients[name]) % 2]).tolist()
    planted: dict[str, list[set[str]]] = {kind: [] for kind in KINDS}
    with tempfile.TemporaryDirectory() as folder:
        for at, kind in enumerate(list(KINDS) * per_kind):
            source, copy = unseen[at % len(unseen)], f"{folder}/{at}.png"
            KINDS[kind](read_rgb(Path(source)), random).save(copy, compress_level=1)
            patients[copy] = patients[source]
            planted[kind].append({source, copy})
        found = {frozenset(pair[:2]) for pair in find_copies(map(Path, patients))}
    for kind, pairs in planted.items():
        hits = sum(pair in found for pair in pairs)
        yield f"| {kind} | {hits} of {len(pairs)} | {hits / len(pairs):.1%} |"
    across = [pair for pair in found if len({patients[name] for name in pair}) > 1]
    joined = len(set(real) & linked_groups(map(tuple, across)).keys())
    yield f"| joined to another patient | {joined} of {len(real):,} | {joined / len(real):.2%} |"


def scale(sizes: Sequence[int] = (20_000, 100_000)) -> Iterator[str]:
    """Reading is timed on the smallest size's JPEG files, and taken as linear from there."""
    keys, least = [f"{at:07}" for at in range(max(sizes))], min(sizes)
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(SignatureCache(Path(folder) / "signatures")) as cache,
    ):
        files = {key: Path(folder) / f"{key}.jpg" for key in keys[:least]}
        list(threaded_map(lambda key: _image(int(key)).save(files[key], quality=90), files))
        reading, _ = timed(partial(add_signatures, files, cache))
        cache.add(threaded_map(_signed, keys[least:]))
        for size in sorted(sizes):
            searching, pairs = timed(partial(search, keys[:size], cache))
            hits = sum(_source(int(pair.second)) == int(pair.first) for pair in pairs)
            read = reading * size / least
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
            yield (
                f"| {size:,} images | {read:.0f} s reading{' (projected)' * (size > least)} "
                f"| {searching:.0f} s searching | {read + searching:.0f} s | {peak:.1f} GB "
                f"| {hits:,} of {size // _PLANTED_EVERY:,} copies, {len(pairs) - hits} false |"
            )


def _source(at: int) -> int:
    return at - 1 if at % _PLANTED_EVERY == _PLANTED_EVERY - 1 else at


def _image(at: int) -> Image.Image:
    if _source(at) == at:
        return texture(at)
    change = list(KINDS.values())[at // _PLANTED_EVERY % len(KINDS)]
    return change(texture(_source(at)), np.random.default_rng(at))


def _signed(key: str) -> tuple[str, Signature]:
    return key, signature_of(_image(int(key)))
