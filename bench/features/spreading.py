"""Sends images to the executor's devices, and gets their bags back."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial

from bench.compute.executor import Executor, open_executor, scheduler_address
from bench.features.recipe import Extractor, Listed, Recipe
from bench.features.store import Entry
from bench.images.perturbations import perturb
from bench.images.slides.opening import UnsuitedError
from bench.images.sources import FIELD, Source, content_digest
from bench.images.views import Perturb
from bench.spec.errors import BenchError
from bench.spec.view import FIELD_TILES, View

# What a core or a GPU is given at a time, where there are several devices: some seconds of work.
CROPS_IN_A_TURN = {"cpu": 64, "mps": 1024, "cuda": 16_384}
USUAL_SLIDE_TILES = 4096
# For each part of the view: the bag, or what is wrong and what to do about it.
Bags = list[Entry | str]


def open_extractors(recipe: Recipe) -> closing[Executor[Extractor]]:
    """Each device loads the network into its own copy of the extractor."""
    return open_executor(partial(copy.copy, recipe.extractor), gpus=recipe.weights is not None)


def encode_all(
    extractors: Executor[Extractor], recipe: Recipe, images: Sequence[Listed]
) -> Iterator[tuple[Listed, Bags]]:
    """In any order."""
    if images and recipe.weights and scheduler_address():
        from bench.features.hub import weights_file

        weights_file(recipe.weights)  # into the shared cache, for workers with no internet
    change = None
    if recipe.perturbation:
        name, settings, _ = recipe.perturbation
        change = partial(perturb, name=name, settings=settings)
    work, load = partial(_encode, recipe.view, change), partial(_load, recipe.view)
    return extractors.run(work, images, load)


def likely_crops(source: Source, view: View) -> int:
    """A guess, made without opening the file."""
    if view.name == "whole":
        return 1
    usual = FIELD_TILES if source.kind == FIELD else USUAL_SLIDE_TILES
    return min(view.max_tiles or usual, USUAL_SLIDE_TILES)


def _load(view: View, image: Listed, kind: str) -> float:
    return likely_crops(image.source, view) / CROPS_IN_A_TURN[kind]


def _encode(
    view: View, change: Perturb | None, extractor: Extractor, images: Sequence[Listed]
) -> Iterator[tuple[Listed, Bags]]:
    entries = extractor.extract([image.source for image in images], view, change)
    listed, own = {image.source: image for image in images}, []
    for source, entry in entries:
        own.append(entry)
        if len(own) == len(view.parts):
            yield listed[source], _checked(listed[source], own)
            own = []


def _checked(image: Listed, entries: list[Entry | BenchError]) -> Bags:
    """The file is hashed where it was read, since a worker might see another copy of it."""
    read = any(isinstance(each, Entry) for each in entries)
    if read and content_digest(image.source.path) != image.sha256:
        return ["changed since the inventory. Run `dvc repro` again." for _ in entries]
    return [each if isinstance(each, Entry) else _advice(each) for each in entries]


def _advice(error: BenchError) -> str:
    if isinstance(error, UnsuitedError):
        return f"{error}."
    return f"{error}. Replace what is at fault, or remove the row."
