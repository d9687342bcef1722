"""Brings a feature set of images up to date, encoding only those that it lacks."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import polars as pl

from bench.compute.files import digest
from bench.compute.progress import say, track
from bench.features.store import Entry, FeatureStore
from bench.images.perturbations import perturb
from bench.images.slides.opening import UnsuitedError
from bench.images.sources import FIELD, SLIDE, Source, content_digest
from bench.images.views import Perturb
from bench.spec.errors import BenchError
from bench.spec.params import Robustness
from bench.spec.text import counted, first_few
from bench.spec.view import View


class Extractor(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def precision(self) -> str: ...

    def description(self) -> dict[str, Any]: ...

    def what_changes_features(self) -> dict[str, Any]: ...

    def extract(
        self, sources: Iterable[Source], view: View, perturb: Perturb | None
    ) -> Iterator[tuple[Source, Entry | BenchError]]: ...


class Recipe(NamedTuple):
    extractor: Extractor
    view: View
    method: int
    perturbation: tuple[str, Robustness, int] | None = None  # its name, settings and method


class Images(NamedTuple):
    """Where a cohort's images are."""

    root: Path
    thumbnails: Path | None = None

    def source(self, sample: dict[str, Any]) -> Source:
        """`sample` is a row of the manifest."""
        kind = sample["kind"] or FIELD
        return Source(self.root / sample["path"], kind, sample["mpp"], self.thumbnails)


def update_encoded(
    store: FeatureStore, samples: pl.DataFrame, images: Images, recipe: Recipe
) -> None:
    """`samples` are rows of the manifest."""
    extractor, view, method, perturbation = recipe
    _require_images(samples, extractor.name)
    record = {"view": view.written_out(), "precision": extractor.precision, "method": method}
    title, change = f"{extractor.name} ({view.name})", None
    if perturbation:
        name, settings, version = perturbation
        record["perturbation"] = {"name": name, "method": version, **settings.model_dump()}
        title, change = f"{title}, {name}", partial(perturb, name=name, settings=settings)
    signature = digest(record | extractor.what_changes_features())
    before, now = (
        each.get("weights", {}).get("sha256")
        for each in (store.record().get("encoder", {}), extractor.description())
    )
    if before not in (None, now) and store.keys():
        store.count_overwrite()
    writer = store.writer({"encoder": extractor.description(), **record})

    keys, missing = {}, {}
    for sample in samples.iter_rows(named=True):
        source, sha256 = images.source(sample), sample["sha256"]
        key = keys[sample["sample"]] = digest([signature, sha256, *_reading(source, view)])[:32]
        if key not in writer:
            missing[key] = source, sha256
    cached = sum(key not in missing for key in keys.values())
    to_do = f"{counted(len(missing), 'image')} to encode in {extractor.precision}"
    say(f"{title}: {to_do}, {cached:,} cached")

    jobs, problems = {source: (key, sha256) for key, (source, sha256) in missing.items()}, []
    try:
        results = extractor.extract(jobs, view, change) if jobs else iter(())
        for source, entry in track(results, len(jobs), title):
            path, (key, sha256) = source.path, jobs[source]
            if isinstance(entry, UnsuitedError):
                problems.append(f"{path}: {entry}.")
            elif isinstance(entry, BenchError):
                problems.append(f"{path}: {entry}. Replace what is at fault, or remove the row.")
            elif content_digest(path) != sha256:
                problems.append(f"{path}: changed since the inventory. Run `dvc repro` again.")
            else:
                writer.add(key, entry)
    finally:
        writer.save()
    if problems:
        raise BenchError.listing(problems)
    writer.finish(keys)
    if bare := store.index(list(keys)).filter("little_tissue")["sample"].to_list():
        say(f"{title}: little or no tissue in {first_few(bare)}. Each keeps its best tile.")


def _reading(source: Source, view: View) -> list[str | float | None]:
    """What decides a sample's tiles besides its bytes and the view."""
    if view.scale(source.kind == SLIDE):
        return [source.kind, source.mpp]
    return [] if source.kind == FIELD else [source.kind]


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
