"""Encodes many images as one stream: batches span images, and decoding overlaps the model."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial

from bench.compute.ahead import ahead
from bench.compute.devices import in_streams
from bench.compute.threads import core_count
from bench.features.crops import IN_PROCESSES, End, stream_crops
from bench.features.cutting import as_square, preprocess
from bench.features.encoders import Preprocessing
from bench.features.network import Network
from bench.features.store import Entry
from bench.images.sources import Source
from bench.images.views import Perturb
from bench.spec.errors import BenchError
from bench.spec.view import View
from bench.stats.arrays import Floats, Integers

# On a GPU, one stream's copies overlap the other's arithmetic. On a CPU, each core is a stream.
GPU_STREAMS = {"cuda": 2, "mps": 1}
MOST_CORES_FOR_THREADS = 2


def extract(
    sources: Iterable[Source],
    view: View,
    preprocessing: Preprocessing,
    network: Network,
    perturb: Perturb | None = None,
) -> Iterator[tuple[Source, Entry | BenchError]]:
    """An entry for each image and part of the view, or the reason why there is none."""
    on_gpu = network.device.type == "cuda"
    raw = on_gpu and preprocessing.crop <= preprocessing.resize  # a larger crop is padded
    work = partial(as_square if raw else preprocess, recipe=preprocessing)
    if not on_gpu or core_count() <= MOST_CORES_FOR_THREADS:
        return _encoded(stream_crops(sources, view, work, perturb), network, raw)
    # The GPU goes on while the caller hashes and saves a bag.
    crops = stream_crops(sources, view, work, perturb, IN_PROCESSES)
    return ahead(_encoded(crops, network, raw))


def _encoded(
    crops: Iterable[Integers | End], network: Network, raw: bool
) -> Iterator[tuple[Source, Entry | BenchError]]:
    waiting: deque[End] = deque()
    encoded: list[Floats] = []

    def batches() -> Iterator[list[Integers]]:
        batch: list[Integers] = []
        for item in crops:
            if isinstance(item, End):
                waiting.append(item)
                continue
            batch.append(item)
            if len(batch) == network.batch_size:
                yield batch
                batch = []
        if batch:
            yield batch

    def finished() -> Iterator[tuple[Source, Entry | BenchError]]:
        while waiting and len(encoded) >= waiting[0].crops:
            end = waiting.popleft()
            entry = end.entry(encoded[: end.crops])
            del encoded[: end.crops]
            yield end.source, entry

    streams = GPU_STREAMS.get(network.device.type) or core_count()
    for features in in_streams(partial(network.encode, raw=raw), batches(), streams):
        encoded.extend(features)
        yield from finished()
    yield from finished()
