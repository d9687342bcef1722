"""From many images to one stream of the squares that an encoder sees."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple, TypeVar

import numpy as np
from PIL import Image, ImageOps

from bench.compute.threads import threaded_map
from bench.features.encoders import Preprocessing
from bench.features.store import Entry
from bench.images.slides.base import Cutter
from bench.images.sources import Source
from bench.images.tiles import Tiling
from bench.images.views import Perturb, decoded_field, view_parts
from bench.spec.errors import BenchError, SettingsError
from bench.spec.view import FIELD_TILES, View
from bench.stats.arrays import Floats, Integers

TILES_PER_JOB = 4
Done = TypeVar("Done")
Work = Callable[[Image.Image], np.ndarray]
_Job = Callable[[], list[np.ndarray]]
_Plan = tuple[Tiling, Iterable[_Job]]


class End(NamedTuple):
    """Follows a sample's crops in the stream."""

    source: Source
    crops: int  # how many came before, which after a failure are of no use
    outcome: Tiling | BenchError

    def entry(self, features: list[Floats]) -> Entry | BenchError:
        if isinstance(self.outcome, BenchError):
            return self.outcome
        if not np.isfinite(bag := np.stack(features)).all():
            return BenchError("gave features that are not finite; check the weights")
        return Entry(bag, self.outcome.corners, self.outcome.little_tissue, self.outcome.side)


def stream_crops(
    sources: Iterable[Source], view: View, work: Work, perturb: Perturb | None = None
) -> Iterator[np.ndarray | End]:
    """`work` on each tile of each sample, in order, on threads that run only a little ahead.

    A small bag is cut by one thread, many bags at once. A large one is shared out, a few tiles to a
    job, so that it is never in memory whole. A failure stops no other sample.

    Under `whole+tiles`, a sample gives two bags, the whole field's first, from one decoding.
    """

    def on_each(cutters: Iterable[Cutter]) -> list[np.ndarray]:
        return [work(cut()) for cut in cutters]

    def plan(source: Source, part: View, field: Image.Image | None) -> _Plan:
        parts = view_parts(source, part, perturb, field)
        if parts.number <= FIELD_TILES:
            return parts.tiling, [on_each(parts.cutters).copy]
        cutters = iter(parts.cutters)
        few = iter(lambda: list(islice(cutters, TILES_PER_JOB)), [])
        return parts.tiling, (partial(on_each, each) for each in few)

    def plans(source: Source) -> list[tuple[Source, _Plan | BenchError]]:
        if isinstance(field := _attempt(partial(decoded_field, source)), BenchError):
            return [(source, field) for _ in view.parts]
        return [(source, _attempt(partial(plan, source, part, field))) for part in view.parts]

    def steps() -> Iterator[_Job | End]:
        for source, planned in chain.from_iterable(threaded_map(plans, sources)):
            if isinstance(planned, BenchError):
                yield End(source, 0, planned)
                continue
            try:
                yield from planned[1]
            except BenchError as error:  # a flat slide is decoded as its jobs are listed
                yield End(source, 0, error)
            else:
                yield End(source, 0, planned[0])

    crops, failure = 0, None
    for done in threaded_map(lambda s: s if isinstance(s, End) else _attempt(s), steps()):
        if isinstance(done, End):
            yield End(done.source, crops, failure or done.outcome)
            crops, failure = 0, None
        elif isinstance(done, BenchError):
            failure = failure or done
        elif not failure:
            crops += len(done)
            yield from done


def _attempt(step: Callable[[], Done]) -> Done | BenchError:
    try:
        return step()
    except SettingsError:  # a missing extra is no fault of this sample
        raise
    except BenchError as error:
        # Its traceback would keep the sample's pixels alive until the failures are listed.
        return type(error)(str(error))


def preprocess(image: Image.Image, recipe: Preprocessing) -> Integers:
    """Resizes with Pillow and rounds as torchvision does. The device normalises."""
    side, resampling = recipe.resize, Image.Resampling[recipe.interpolation.upper()]
    if recipe.mode == "border":
        fill = tuple(round(255 * value) for value in recipe.mean)
        image = ImageOps.pad(image, (side, side), resampling, color=fill)
    elif recipe.mode == "squash":
        image = image.resize((side, side), resampling)
    else:
        width, height = (int(side * length / min(image.size)) for length in image.size)
        image = image.resize((width, height), resampling)
    left, top = (round((length - recipe.crop) / 2) for length in image.size)
    return np.asarray(image.crop((left, top, left + recipe.crop, top + recipe.crop)))
