"""From many images to one stream of the squares that an encoder sees."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from operator import call
from typing import Any, NamedTuple

import numpy as np

from bench.compute.processes import in_a_process
from bench.compute.threads import threaded_map
from bench.features.cutting import Crops, Work, attempt, cut_each, cut_field
from bench.features.store import Entry
from bench.images.sources import FIELD, Source
from bench.images.tiles import Tiling
from bench.images.views import Perturb, view_parts
from bench.spec.errors import BenchError
from bench.spec.view import FIELD_TILES, View
from bench.stats.arrays import Floats

_Job = Callable[[], Crops]
_Plan = tuple[Tiling, Iterable[_Job]]


class Decoding(NamedTuple):
    run: Callable[[Callable[[], Any]], Any]
    tiles_a_job: int


ON_THREADS = Decoding(call, 4)
# For a GPU, which takes more tiles than one interpreter can cut.
IN_PROCESSES = Decoding(in_a_process, 32)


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
    sources: Iterable[Source],
    view: View,
    work: Work,
    perturb: Perturb | None = None,
    decoding: Decoding = ON_THREADS,
) -> Iterator[np.ndarray | End]:
    """`work` on each tile of each sample, in order, on threads that run only a little ahead.

    A field or a small bag is cut by one thread, many at once. A large bag is shared out, a few
    tiles to a job, so that it is never in memory whole. A failure stops no other sample.

    Under `whole+tiles`, a sample gives two bags, the whole field's first, from one decoding.
    """

    def plan_slide(source: Source, part: View) -> _Plan:
        parts = view_parts(source, part, perturb)
        cutters = iter(parts.cutters)
        few = iter(lambda: list(islice(cutters, decoding.tiles_a_job)), [])
        run = decoding.run if part.name != "whole" else call  # the thumbnail is here already
        jobs = (partial(run, partial(cut_each, work, each)) for each in few)
        return parts.tiling, [job().copy for job in jobs] if parts.number <= FIELD_TILES else jobs

    def plans(source: Source) -> list[_Plan | BenchError]:
        if source.kind != FIELD:
            return [attempt(partial(plan_slide, source, part)) for part in view.parts]
        bags = attempt(partial(decoding.run, partial(cut_field, source, view, work, perturb)))
        if isinstance(bags, BenchError):
            return [bags for _ in view.parts]
        return [
            each if isinstance(each, BenchError) else (each[0], [each[1].copy]) for each in bags
        ]

    def steps() -> Iterator[_Job | End]:
        by_source = threaded_map(lambda source: [(source, p) for p in plans(source)], sources)
        for source, planned in chain.from_iterable(by_source):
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
    for done in threaded_map(lambda s: s if isinstance(s, End) else attempt(s), steps()):
        if isinstance(done, End):
            yield End(done.source, crops, failure or done.outcome)
            crops, failure = 0, None
        elif isinstance(done, BenchError):
            failure = failure or done
        elif not failure:
            crops += len(done)
            yield from done
