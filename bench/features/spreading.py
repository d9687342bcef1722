"""Sends images to the executor's devices, and gets their bags back."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial

from bench.compute.executor import Executor, open_executor, scheduler_address
from bench.features.neural import NeuralExtractor
from bench.features.recipe import Extractor, Listed, Recipe
from bench.features.store import Entry
from bench.images.perturbations import perturb
from bench.images.slides.opening import UnsuitedError
from bench.images.sources import FIELD, Source
from bench.images.views import Perturb
from bench.spec.errors import BenchError
from bench.spec.view import FIELD_TILES, View

# What a core or a GPU is given at a time, where there are several devices: some seconds of work.
CROPS_IN_A_TURN = {"cpu": 64, "mps": 1024, "cuda": 16_384}
USUAL_SLIDE_TILES = 4096
# A higher cap is a way of saying that there is none.
MOST_SLIDE_TILES = 20_000
# For each part of the view: the bag, or what is wrong and what to do about it.
Bags = list[Entry | str]


def open_extractors(recipe: Recipe) -> closing[Executor[Extractor]]:
    """Each device loads the network into its own copy of the extractor."""
    return open_executor(partial(_loaded, recipe.extractor), gpus=recipe.weights is not None)


def _loaded(extractor: Extractor) -> Extractor:
    if isinstance(own := copy.copy(extractor), NeuralExtractor):
        own.load()
    return own


def encode_all(
    extractors: Executor[Extractor], recipe: Recipe, images: Sequence[Listed], job_crops: int
) -> Iterator[tuple[Listed, Bags]]:
    """In any order. `job_crops` is a guess at all that these extractors will be given."""
    if not images:
        return iter(())
    if recipe.weights and scheduler_address():
        from bench.features.hub import weights_file

        weights_file(recipe.weights)  # into the shared cache, for workers with no internet
    change = None
    if recipe.perturbation:
        name, settings, _ = recipe.perturbation
        change = partial(perturb, name=name, settings=settings)
    if isinstance(recipe.extractor, NeuralExtractor):  # before any device has copied it
        recipe.extractor.expected_crops = job_crops // extractors.device_count()
    work = partial(_encode, recipe.view, change)
    listed = {image.source: image for image in images}
    encoded = extractors.run(work, images, partial(_load, recipe.view))
    return ((listed[source], bags) for source, bags in encoded)


def likely_crops(images: Iterable[Listed], view: View) -> int:
    """A guess, made without opening a file."""
    cap = view.max_tiles or USUAL_SLIDE_TILES
    of_a_slide = cap if cap <= MOST_SLIDE_TILES else USUAL_SLIDE_TILES
    of_a_field = min(cap, FIELD_TILES)
    kinds = [image.source.kind for image in images]
    tiles = sum(of_a_field if kind == FIELD else of_a_slide for kind in kinds)
    return len(kinds) * ("whole" in view.name) + tiles * ("tiles" in view.name)


def _load(view: View, image: Listed, kind: str) -> float:
    return likely_crops([image], view) / CROPS_IN_A_TURN[kind]


def _encode(
    view: View, change: Perturb | None, extractor: Extractor, images: Sequence[Listed]
) -> Iterator[tuple[Source, Bags]]:
    entries = extractor.extract([image.source for image in images], view, change)
    listed, own = {image.source: image for image in images}, []
    for source, entry in entries:
        own.append(entry)
        if len(own) == len(view.parts):
            yield source, _checked(listed[source], own)
            own = []


def _checked(image: Listed, entries: list[Entry | BenchError]) -> Bags:
    """The file is checked where it was read, since a worker might see another copy of it."""
    read = any(isinstance(each, Entry) for each in entries)
    if read and not image.is_as_listed():
        return ["changed since the inventory. Run `dvc repro` again." for _ in entries]
    return [each if isinstance(each, Entry) else _advice(each) for each in entries]


def _advice(error: BenchError) -> str:
    if isinstance(error, UnsuitedError):
        return f"{error}."
    return f"{error}. Replace what is at fault, or remove the row."
