"""Brings a feature set of images up to date, encoding only those that it lacks."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import polars as pl

from bench.compute.files import digest, file_digest
from bench.compute.progress import say, track
from bench.features.crops import Perturb
from bench.features.store import Entry, FeatureStore
from bench.images.perturbations import perturb
from bench.spec.errors import BenchError
from bench.spec.params import Robustness
from bench.spec.text import counted
from bench.spec.view import View


class Extractor(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def precision(self) -> str: ...

    def description(self) -> dict[str, Any]: ...

    def what_changes_features(self) -> dict[str, Any]: ...

    def extract(
        self, paths: Iterable[Path], view: View, perturb: Perturb | None
    ) -> Iterator[tuple[Path, Entry | BenchError]]: ...


class Recipe(NamedTuple):
    extractor: Extractor
    view: View
    method: int
    perturbation: tuple[str, Robustness, int] | None = None  # its name, settings and method


def update_encoded(store: FeatureStore, samples: pl.DataFrame, root: Path, recipe: Recipe) -> None:
    """`samples` has `sample`, `path` and `sha256`, the hash of the image's bytes."""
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
    for sample, path, sha256 in samples.select("sample", "path", "sha256").iter_rows():
        keys[sample] = digest([signature, sha256])[:32]
        if keys[sample] not in writer:
            missing[keys[sample]] = root / path, sha256
    cached = sum(key not in missing for key in keys.values())
    to_do = f"{counted(len(missing), 'image')} to encode in {extractor.precision}"
    say(f"{title}: {to_do}, {cached:,} cached")

    jobs, problems = {path: (key, sha256) for key, (path, sha256) in missing.items()}, []
    try:
        results = extractor.extract(jobs, view, change) if jobs else iter(())
        for path, entry in track(results, len(jobs), title):
            key, sha256 = jobs[path]
            if isinstance(entry, BenchError):
                problems.append(f"{path}: {entry}. Replace what is at fault, or remove the row.")
            elif file_digest(path) != sha256:
                problems.append(f"{path}: changed since the inventory. Run `dvc repro` again.")
            else:
                writer.add(key, entry)
    finally:
        writer.save()
    if problems:
        raise BenchError.listing(problems)
    writer.finish(keys)


def _require_images(samples: pl.DataFrame, encoder: str) -> None:
    pathless = samples.filter(pl.col("path").is_null())["sample"].to_list()
    if len(pathless) == len(samples):
        raise BenchError(
            f"{encoder} needs images, and the label table has no `path` column. "
            "Add one, or use {features: FOLDER}."
        )
    if pathless:
        remedy = f"has no image, which {encoder} needs. Fill in its `path`."
        raise BenchError.listing([f'sample "{sample}" {remedy}' for sample in pathless])
