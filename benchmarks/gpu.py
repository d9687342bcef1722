"""Extraction on one GPU, from files to stored features, against the usual loop.

Weights are random, and the same on both sides. Each side first loads its model and warms up on one
slide. The loop starts afresh for each slide, so its rate is measured on fewer of them.
"""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import polars as pl
import torch

from bench.compute.devices import fastest_precision, pick_device
from bench.compute.executor import SCHEDULER
from bench.compute.threads import core_count
from bench.features.catalogue import ENCODERS
from bench.features.checkpoints import load_model
from bench.features.encoded import Images, update_encoded
from bench.features.encoders import Encoder, Preprocessing
from bench.features.network import Network
from bench.features.neural import NeuralExtractor
from bench.features.recipe import Recipe
from bench.features.spreading import open_extractors
from bench.features.store import FeatureStore
from bench.images.sources import content_digest, kind_of
from bench.spec.candidate import RANDOM_WEIGHTS
from bench.spec.view import View
from benchmarks.gpu_slides import write_slides
from benchmarks.plain_extraction import usual_loop
from benchmarks.timing import timed

VIT_B = {
    "name": "vit-b",
    "architecture": "vit_base_patch16_224",
    "arguments": {},
    "preprocessing": Preprocessing(resize=248, crop=224),
}
MODELS = {
    "resnet50": ENCODERS["resnet50"],
    "vit-b": ENCODERS["dinov2-s"].model_copy(update=VIT_B),
    "uni2-h": ENCODERS["uni2-h"],
}
SLIDES = {4096: 12, 64: 256}
LOOP_SLIDES = {4096: 1, 64: 4}
# The timed slides stand for a study of this many, which decides whether a model is compiled.
STUDY_SLIDES = 100
Cohorts = dict[tuple[str, int], list[Path]]


def extraction() -> Iterator[str]:
    if pick_device().type != "cuda":
        yield "Not run: there is no CUDA device."
        return
    yield "| Encoder | Tiles | Ours | Loop (workers) | Ratio | Of the device's rate | Cosine |"
    with tempfile.TemporaryDirectory() as name:
        cohorts = write_cohorts(Path(name), SLIDES)
        for encoder in MODELS.values():
            yield from compare(encoder, cohorts)


def write_cohorts(folder: Path, slides: dict[int, int]) -> Cohorts:
    """Each has one more slide, to warm up on."""
    return {
        (form, tiles): write_slides(folder / f"{form}-{tiles}", form, tiles, 1 + count)
        for form in ("JPEG tiles", "TIFF")
        for tiles, count in slides.items()
    }


def compare(encoder: Encoder, cohorts: Cohorts) -> Iterator[str]:
    weights = encoder.weights.model_copy(update={"sha256": RANDOM_WEIGHTS})
    precision = fastest_precision(device := pick_device())
    extractor = NeuralExtractor(encoder.model_copy(update={"weights": weights}), precision)
    recipe = Recipe(extractor, View(name="tiles"), 0, None, weights)
    model, alone = load_model(encoder, None, device), 0.0
    as_the_loop = {"BENCH_DEVICE": str(device), SCHEDULER: ""}  # which has one device
    with patch.dict(os.environ, as_the_loop), open_extractors(recipe) as extractors:
        for (form, tiles), (warm, *paths) in cohorts.items():
            paths = paths[: len(paths) // 3] if encoder.name == "uni2-h" else paths
            store, images = FeatureStore(warm.parent / encoder.name), Images(warm.parent)
            encode = partial(update_encoded, store, images=images, recipe=recipe)
            start = partial(encode, _manifest([warm]), extractors=extractors, passes=STUDY_SLIDES)
            starting, _ = timed(start)
            if not alone:
                yield f"{encoder.name}: loading, any compiling and a first slide, {starting:.0f} s"
                alone = device_rate(Network(encoder, None, device, precision, STUDY_SLIDES * 4096))
            seconds, _ = timed(partial(encode, _manifest(paths), extractors=extractors))
            ours, few = len(paths) * tiles / seconds, paths[: LOOP_SLIDES[tiles]]
            usual_loop(model, encoder, [warm], core_count(), 64)
            trials = {
                n: timed(partial(usual_loop, model, encoder, few, n, 64)) for n in _workers(tiles)
            }
            workers = min(trials, key=lambda n: trials[n][0])
            theirs, plain = len(few) * tiles / trials[workers][0], trials[workers][1]
            [own] = store.bags([few[-1].name])
            cosine = torch.cosine_similarity(torch.tensor(own), plain).min()
            yield (
                f"| {encoder.name} | {form}, {tiles:,} | {ours:,.0f} | {theirs:,.0f} ({workers}) "
                f"| {ours / theirs:.1f}× | {ours / alone:.0%} of {alone:,.0f} | {cosine:.4f} |"
            )


def device_rate(network: Network) -> float:
    """Tiles a second, from a batch that is on the device already."""
    shape = network.batch_size, 224, 224, 3
    batch = torch.randint(256, shape, dtype=torch.uint8, device=network.device)

    def run(batches: int) -> None:
        [network.on_device(batch) for _ in range(batches)][-1].cpu()  # which waits for them all

    run(3)
    return 10 * len(batch) / timed(partial(run, 10))[0]


def _workers(tiles: int) -> set[int]:
    return {0, min(4, core_count())} if tiles == 64 else {core_count() // 2, core_count()}


def _manifest(paths: list[Path]) -> pl.DataFrame:
    rows = [(path.name, path.name, kind_of(path), content_digest(path)) for path in paths]
    frame = pl.DataFrame(rows, ["sample", "path", "kind", "sha256"], orient="row")
    return frame.with_columns(mpp=pl.when(pl.col("kind") == "slide").then(0.5))
