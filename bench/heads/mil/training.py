"""The one trainer of every pooling that learns from tiles, with or without fine-tuning."""

import math
import time
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from bench.compute.devices import device_with_float64
from bench.features.bags import Bags
from bench.heads.dropout import Noise
from bench.heads.fits import Fit, Fitted
from bench.heads.head import Head
from bench.heads.mil.descent import WATCHED_EPOCHS, Descent, bag_size, steps_in_an_epoch
from bench.heads.mil.model import BagModel
from bench.heads.mil.network import (
    TILES_IN_A_PASS,
    MakeBackbone,
    Network,
    bags_in_a_pass,
    pooling_class,
)
from bench.heads.mil.tiles import Tiles
from bench.heads.trainer import Trainer
from bench.stats.arrays import Flags

# Features in one pass of a stack: what a core's share of the cache holds, or a GPU.
STACK_VALUES = {"cpu": 1_200_000, "cuda": 100_000_000}
MOST_FITS_IN_A_STACK = 48
# With fewer groups of like fits, each is cut into an even number of stacks.
FEW_GROUPS = 4


class BagTrainer(Trainer):
    """Each fit starts afresh from its own seed, and trains on its own rows alone."""

    def __init__(
        self,
        bags: Bags,
        allowed: Flags,
        head: Head,
        seed: int = 0,
        make_backbone: MakeBackbone | None = None,
    ) -> None:
        """`allowed` is `[bags, classes]`. With a backbone, a bag holds its tiles' pixels."""
        self._tiles = Tiles(bags, device_with_float64(), pixels=bool(make_backbone))
        self._allowed = torch.tensor(allowed, dtype=torch.float32, device=self._tiles.device)
        self._head, self._seed, self._make_backbone = head, seed, make_backbone
        self.alone = bool(make_backbone)  # a backbone for each core would not fit in memory

    def bytes_for(self, fits: list[Fit]) -> int:
        """The largest bag is predicted whole, in float64, through a few layers."""
        tiles = max(TILES_IN_A_PASS, int(self._tiles.sizes.max()))
        return 32 * len(fits) * tiles * max(self._tiles.width, fits[0].setting.pooling.width)

    def seconds_for(self, fits: Sequence[Fit]) -> float:
        """An estimate for fits that run one at a time, from a trial with a few of their bags."""
        network, descent = self._prepare(fits[:1])
        train, sizes = fits[0].partition.train, self._tiles.sizes
        places = np.arange(min(len(train), bags_in_a_pass(sizes, pixels=True)))[None]
        if network.backbone:
            network.backbone.unfreeze(1)
        network.train()
        for _ in range(2):  # the first run also sets kernels up
            start = time.perf_counter()
            descent.gradients(places, places >= 0, (0, 0), 0).tolist()
        a_tile = (time.perf_counter() - start) / sizes[train[places]].clip(
            max=bag_size(fits[0])
        ).sum()

        def tiles_of(fit: Fit) -> float:
            """A prediction costs a third of a full step, and blocks are frozen for a while."""
            trained = sizes[fit.partition.train].clip(max=bag_size(fit)).sum()
            epochs = fit.setting.solver.epochs * network.pooling.stages
            looks = min(WATCHED_EPOCHS, epochs) if fit.watch else 1
            return 0.85 * epochs * trained + looks * sizes[fit.partition.held_out].sum() / 3

        return a_tile * sum(map(tiles_of, fits))

    def stacks(self, fits: Sequence[Fit]) -> Iterator[list[int]]:
        groups: dict[object, list[int]] = {}
        for index, fit in enumerate(fits):
            groups.setdefault((fit.setting, steps_in_an_epoch(fit), fit.watch), []).append(index)
        for alike in groups.values():
            count = math.ceil(len(alike) / self._most_in_a_stack(fits[alike[0]]))
            count += count % 2 * (len(groups) < FEW_GROUPS)  # so that two streams end together
            for part in np.array_split(alike, min(count, len(alike))):
                yield part.tolist()

    def _most_in_a_stack(self, fit: Fit) -> int:
        if self._make_backbone or not pooling_class(fit.setting).stackable:
            return 1
        sizes, options = self._tiles.sizes.clip(max=bag_size(fit)), fit.setting.pooling
        a_step = len(fit.partition.train) / steps_in_an_epoch(fit)
        tiles = min(a_step, bags_in_a_pass(sizes, pixels=False)) * sizes.mean()
        widest = max(self._tiles.width, options.width, *options.embedding, *options.scorer)
        most = STACK_VALUES[self._tiles.device.type] // (tiles * widest)
        return int(np.clip(most, 1, MOST_FITS_IN_A_STACK))

    def _prepare(self, fits: Sequence[Fit]) -> tuple[Network, Descent]:
        seeds = [int(np.random.default_rng([self._seed, f.seed]).integers(1 << 62)) for f in fits]
        backbone = self._make_backbone() if self._make_backbone else None
        if backbone:
            backbone.seed_augmentation(seeds[0])
        noise, tiles = Noise(self._seed), self._tiles
        network = Network(self._head, fits[0].setting, tiles.width, seeds, noise, backbone)
        return network, Descent(network.to(tiles.device), tiles, self._allowed, fits, seeds)

    def train_stack(self, fits: list[Fit]) -> list[Fitted]:
        network, descent = self._prepare(fits)
        converged = descent.run()
        models = [
            BagModel.of(network, at, self._make_backbone) if fit.keep_model else None
            for at, fit in enumerate(fits)
        ]
        held_out = [fit.partition.held_out for fit in fits]
        outputs = network.in_float64().outputs(self._tiles, held_out)
        parts = zip(outputs, models, converged, descent.losses, descent.watched, strict=True)
        return [
            Fitted(output, model, stopped, len(losses), losses, watched | {len(losses): output})
            for output, model, stopped, losses, watched in parts
        ]
