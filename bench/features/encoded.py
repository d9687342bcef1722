"""Brings a feature set of images up to date, encoding only those that it lacks."""

from collections.abc import Callable, Generator, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from bench.compute.executor import Executor
from bench.compute.progress import say, track
from bench.features.recipe import Extractor, Listed, Recipe
from bench.features.spreading import encode_all, likely_crops
from bench.features.store import Entry, FeatureStore
from bench.images.sources import FIELD, Source
from bench.spec.errors import BenchError
from bench.spec.phrases import counted, first_few
from bench.spec.view import View


class Companion(NamedTuple):
    """The set of the same encoder's other view, which a decoded field can serve as well."""

    view: View
    store: FeatureStore  # which is only read
    ahead: FeatureStore  # where its new bags wait until it is brought up to date itself


class Images(NamedTuple):
    """Where a cohort's images are."""

    root: Path
    thumbnails: Path | None = None
    untouched: Mapping[tuple[str, str], Callable[[], bool]] = {}  # by path and hash; see Listed

    def source(self, sample: dict[str, Any]) -> Source:
        """`sample` is a row of the manifest."""
        kind = sample["kind"] or FIELD
        return Source(self.root / sample["path"], kind, sample["mpp"], self.thumbnails)

    def listed(self, sample: dict[str, Any]) -> Listed:
        source, sha256 = self.source(sample), sample["sha256"]
        return Listed(source, sha256, self.untouched.get((str(source.path), sha256)))


def update_encoded(
    store: FeatureStore,
    samples: pl.DataFrame,
    images: Images,
    recipe: Recipe,
    extractors: Executor[Extractor],
    companion: Companion | None = None,
    passes: int = 1,
) -> None:
    """`samples` are rows of the manifest. `passes` counts this set and those like it to follow."""
    extractor, view, signature = recipe.extractor, recipe.view, recipe.signature()
    _require_images(samples, extractor.name)
    title = f"{extractor.name} ({view.name})"
    if recipe.perturbation:
        title = f"{title}, {recipe.perturbation[0]}"
    before, now = (
        each.get("weights", {}).get("sha256")
        for each in (store.record().get("encoder", {}), extractor.description())
    )
    if before not in (None, now) and store.keys():
        store.count_overwrite()
    writer = store.writer(recipe.record())

    keys, missing = {}, {}
    for sample in samples.iter_rows(named=True):
        image = images.listed(sample)
        key = keys[sample["sample"]] = image.key(signature, view)
        if key not in writer:
            missing[key] = image
    cached = sum(key not in missing for key in keys.values())
    to_do = f"{counted(len(missing), 'image')} to encode in {extractor.precision}"
    say(f"{title}: {to_do}, {cached:,} cached")

    problems, entries = [], _entries(extractors, recipe, [*missing.values()], companion, passes)
    try:
        for image, entry in track(entries, len(missing), title):
            if isinstance(entry, str):
                problems.append(f"{image.source.path}: {entry}")
            else:
                writer.add(image.key(signature, view), entry)
    finally:
        writer.save()
        entries.close()
    if problems:
        raise BenchError.listing(sorted(problems))
    writer.finish(keys)
    if bare := store.index(list(keys)).filter("little_tissue")["sample"].to_list():
        say(f"{title}: little or no tissue in {first_few(bare)}. Each keeps its best tile.")


def _entries(
    extractors: Executor[Extractor],
    recipe: Recipe,
    images: list[Listed],
    companion: Companion | None,
    passes: int,
) -> Generator[tuple[Listed, Entry | str], None, None]:
    shared: dict[Listed, str] = {}
    crops = passes * likely_crops(images, recipe.view)
    if companion and (shared := _lacking(companion, recipe, images)):
        crops += likely_crops(shared, companion.view)
        yield from _with_companion(extractors, recipe, shared, companion, crops)
    alone = [image for image in images if image not in shared]
    yield from ((image, entry) for image, [entry] in encode_all(extractors, recipe, alone, crops))


def _lacking(companion: Companion, recipe: Recipe, images: list[Listed]) -> dict[Listed, str]:
    """The fields that the companion needs too, with its keys. A slide's views share no pixels."""
    if not (fields := [image for image in images if image.source.kind == FIELD]):
        return {}
    signature = recipe._replace(view=companion.view).signature()
    held = companion.store.held() | companion.ahead.held()
    keys = {image: image.key(signature, companion.view) for image in fields}
    return {image: key for image, key in keys.items() if key not in held}


def _with_companion(
    extractors: Executor[Extractor],
    recipe: Recipe,
    keys: dict[Listed, str],
    companion: Companion,
    crops: int,
) -> Iterator[tuple[Listed, Entry | str]]:
    """What goes wrong for the companion alone is left for its own update to report."""
    say(f"Their {companion.view.name} view comes from the same decoding, for {len(keys):,} of them")
    record = recipe._replace(view=companion.view).record()
    if companion.ahead.record() != record:
        companion.ahead.delete()
    writer, own_is_whole = companion.ahead.writer(record), recipe.view.name == "whole"
    tiles = companion.view if own_is_whole else recipe.view
    both = recipe._replace(view=tiles.model_copy(update={"name": "whole+tiles"}))
    try:
        for image, bags in encode_all(extractors, both, [*keys], crops):
            own, other = bags if own_is_whole else reversed(bags)
            if isinstance(other, Entry):
                writer.add(keys[image], other)
            yield image, own
    finally:
        writer.save()


def _require_images(samples: pl.DataFrame, encoder: str) -> None:
    pathless = samples.filter(pl.col("path").is_null())["sample"].to_list()
    if len(pathless) == len(samples):
        raise BenchError(
            f"{encoder} needs images, and the cohort has none. Give the table a `path` column, "
            "put a recipe's slides under cohort.root, or use {features: FOLDER}."
        )
    if pathless:
        remedy = f"has no image, which {encoder} needs. Fill in its `path`, or add its slide."
        raise BenchError.listing([f'sample "{sample}" {remedy}' for sample in pathless])
