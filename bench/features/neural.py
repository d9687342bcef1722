"""A pretrained encoder as an extractor. Torch is loaded only once there is something to encode."""

import gc
import threading
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bench.features.encoders import Encoder
from bench.features.store import Entry
from bench.images.sources import Source
from bench.images.views import Perturb
from bench.spec.errors import BenchError
from bench.spec.view import View

if TYPE_CHECKING:
    from bench.features.network import Network

# Devices are threads, and torch can trace only one model at a time.
_TRACING = threading.Lock()


class NeuralExtractor:
    # Roughly, on this device in the whole job. It is read as the network loads.
    expected_crops = 0

    def __init__(self, encoder: Encoder, precision: str | None) -> None:
        """With no `precision` to keep, it takes the fastest."""
        if not precision:
            from bench.compute.devices import fastest_precision, pick_device

            precision = fastest_precision(pick_device())
        self._encoder, self.name, self.precision = encoder, encoder.name, precision

    def description(self) -> dict[str, Any]:
        return self._encoder.model_dump(mode="json", exclude={"weights": {"path"}})

    def what_changes_features(self) -> dict[str, Any]:
        return self._encoder.what_changes_features()

    def extract(
        self, sources: Iterable[Source], view: View, perturb: Perturb | None
    ) -> Iterator[tuple[Source, Entry | BenchError]]:
        from bench.features.extraction import extract

        return extract(sources, view, self._encoder.preprocessing, self._network, perturb)

    def load(self) -> None:
        """Now, and not on the first image."""
        _ = self._network

    def close(self) -> None:
        if vars(self).pop("_network", None):
            gc.collect()  # a network refers to itself, and would hold its gigabytes for long after

    @cached_property
    def _network(self) -> "Network":
        from bench.compute.devices import on_one_core, pick_device
        from bench.features.hub import weights_file
        from bench.features.network import Network

        weights = weights_file(self._encoder.weights)
        with _TRACING:
            device, side = pick_device(), self._encoder.preprocessing.crop
            network = Network(self._encoder, weights, device, self.precision, self.expected_crops)
            if network.compiled:  # which happens on the first batch
                with on_one_core():  # as a stream will, or it would compile again
                    network.encode([np.zeros((side, side, 3), np.uint8)])
        return network
