"""Small networks and bags for the tests of poolings."""

import numpy as np
import torch

from bench.heads.dropout import Noise
from bench.heads.head import Head
from bench.heads.mil.network import Network
from bench.heads.mil.tiles import Tiles
from bench.spec.pooling import POOLINGS
from benchmarks.real_bags import BagCohort, candidate

WIDTH = 6
_SMALL = {"embedding": [16], "width": 16, "hidden": [32, 16]}
METHODS = {
    name: {"name": name} | {key: _SMALL[key] for key in method.options if key in _SMALL}
    for name, method in POOLINGS.items()
}
METHODS["five-convolution"] = METHODS["chowder"] | {
    "form": "five-convolution",
    "scorer": [32, 16, 16, 16],
    "top": 3,
    "bottom": 2,
}


def small(method, head="softmax", **solver):
    return candidate(METHODS[method], head, solver={"name": "minibatch"} | solver)


def network(chosen, classes=3, seeds=(1,)):
    head = Head.named(chosen.head, classes)
    return Network(head, chosen.settings[0], WIDTH, seeds, Noise(0)).double().eval()


def random_bags(*sizes):
    random = np.random.default_rng(0)
    return [random.normal(size=(size, WIDTH)).astype(np.float32) for size in sizes]


def on_cpu(bags):
    return Tiles(bags, torch.device("cpu"))


def packed(bags):
    places = np.arange(len(bags))[None]
    batch = on_cpu(bags).pack(places, places >= 0)
    return batch._replace(tiles=batch.tiles.double())


def planted(count=150):
    """Three tiles of a bag stand out by its class, high on one feature and low on another."""
    random = np.random.default_rng(0)
    labels = np.arange(count) % 3
    bags = random_bags(*random.integers(15, 30, count))
    for bag, label in zip(bags, labels, strict=True):
        bag[random.choice(len(bag), 3, replace=False), :2] = 7 * label, -7 * label
    return BagCohort(bags, labels, np.arange(count))
