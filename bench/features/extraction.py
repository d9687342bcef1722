"""Encodes many images as one stream: batches span images, and decoding overlaps the model."""

from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from bench.compute.devices import in_streams
from bench.compute.threads import core_count, threaded_map
from bench.features.crops import Crops, Perturb, cut_view
from bench.features.encoders import Preprocessing
from bench.features.network import Network
from bench.features.store import Entry
from bench.images.reading import read_rgb
from bench.spec.errors import BenchError
from bench.spec.view import View
from bench.stats.arrays import Floats, Integers

# Each stream holds its own activations and takes turns at Python, so more stop paying.
MOST_CPU_STREAMS = 8


def extract(
    paths: Iterable[Path],
    view: View,
    preprocessing: Preprocessing,
    network: Network,
    perturb: Perturb | None = None,
) -> Iterator[tuple[Path, Entry | BenchError]]:
    """An entry for each image, or the reason why there is none. A failure stops no other image."""

    def cut(path: Path) -> tuple[Path, Crops | BenchError]:
        try:
            return path, cut_view(read_rgb(path), view, preprocessing, perturb)
        except BenchError as error:
            return path, error

    failed: list[tuple[Path, BenchError]] = []
    waiting: deque[tuple[Path, Crops]] = deque()

    def batches() -> Iterator[Integers]:
        batch: list[Integers] = []
        for path, crops in threaded_map(cut, paths):
            if isinstance(crops, BenchError):
                failed.append((path, crops))
                continue
            waiting.append((path, crops))
            for crop in crops.pixels:
                batch.append(crop)
                if len(batch) == network.batch_size:
                    yield np.stack(batch)
                    batch = []
        if batch:
            yield np.stack(batch)

    streams = min(core_count(), MOST_CPU_STREAMS) if network.device.type == "cpu" else 1
    encoded: list[Floats] = []
    for features in in_streams(network.encode, batches(), streams):
        encoded.extend(features)
        while waiting and len(encoded) >= len(waiting[0][1].pixels):
            path, crops = waiting.popleft()
            bag, encoded = np.stack(encoded[: len(crops.pixels)]), encoded[len(crops.pixels) :]
            if np.isfinite(bag).all():
                yield path, Entry(bag, crops.corners, crops.little_tissue)
            else:
                yield path, BenchError("gave features that are not finite; check the weights")
    yield from failed
