"""Brings an encoder's feature set up to date. With nothing new to encode, torch is not loaded."""

from pathlib import Path

import polars as pl

from bench.compute.files import digest, file_digest
from bench.compute.progress import say, track
from bench.features.encoders import Encoder
from bench.features.store import FeatureStore, StoreWriter
from bench.spec.candidate import View
from bench.spec.errors import BenchError
from bench.spec.text import counted


def update_encoded(
    store: FeatureStore,
    samples: pl.DataFrame,
    root: Path,
    encoder: Encoder,
    view: View,
    method: int,
) -> None:
    """`samples` has `sample`, `path` and `sha256`, the hash of the image's bytes."""
    pathless = samples.filter(pl.col("path").is_null())["sample"].to_list()
    if len(pathless) == len(samples):
        raise BenchError(
            f"{encoder.name} needs images, and the label table has no `path` column. "
            "Add one, or use {features: FOLDER}."
        )
    if pathless:
        raise BenchError.listing(
            [
                f'sample "{sample}" has no image, which {encoder.name} needs. Fill in its `path`.'
                for sample in pathless
            ]
        )
    precision = store.record().get("precision") or _fastest_precision()
    recipe = {"view": view.written_out(), "precision": precision, "method": method}
    signature = digest(recipe | encoder.what_changes_features())
    writer = store.writer({"encoder": encoder.model_dump(mode="json"), **recipe})

    keys, missing = {}, {}
    for sample, path, sha256 in samples.select("sample", "path", "sha256").iter_rows():
        keys[sample] = digest([signature, sha256])[:32]
        if keys[sample] not in writer:
            missing[keys[sample]] = root / path, sha256
    title = f"{encoder.name} ({view.name})"
    cached = sum(key not in missing for key in keys.values())
    say(f"{title}: {counted(len(missing), 'image')} to encode in {precision}, {cached:,} cached")
    if missing:
        jobs = {path: (key, sha256) for key, (path, sha256) in missing.items()}
        _encode(writer, jobs, encoder, view, precision, title)
    writer.finish(keys)


def _encode(
    writer: StoreWriter,
    jobs: dict[Path, tuple[str, str]],
    encoder: Encoder,
    view: View,
    precision: str,
    title: str,
) -> None:
    from bench.compute.devices import pick_device
    from bench.features.extraction import extract
    from bench.features.hub import fetch_weights
    from bench.features.network import Network

    network = Network(encoder, fetch_weights(encoder.weights), pick_device(), precision)
    problems = []
    try:
        results = extract(jobs, view, encoder.preprocessing, network)
        for path, entry in track(results, len(jobs), title):
            key, sha256 = jobs[path]
            if isinstance(entry, BenchError):
                problems.append(f"{path}: {entry}. Replace the image, or remove its row.")
            elif file_digest(path) != sha256:
                problems.append(f"{path}: changed since the inventory. Run `dvc repro` again.")
            else:
                writer.add(key, entry)
    finally:
        writer.save()
    if problems:
        raise BenchError.listing(problems)


def _fastest_precision() -> str:
    from bench.compute.devices import fastest_precision, pick_device

    return fastest_precision(pick_device())
