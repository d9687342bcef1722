"""Gradient descent for one stack of fits, which share a setting and a number of steps."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from bench.compute.place import stop_if_cancelled
from bench.heads.adam import Adam
from bench.heads.fits import Fit
from bench.heads.head import Output
from bench.heads.mil.network import Network, bags_in_a_pass
from bench.heads.mil.tiles import ALL_TILES, Tiles, side_by_side
from bench.heads.patience import Patience
from bench.heads.poolings.layers import Linear
from bench.stats.arrays import Integers

WATCHED_EPOCHS = 4
# A small cohort takes smaller batches, or its epochs would have too few steps to learn in.
AUTO_BATCH, AUTO_STEPS = 16, 12
# A link's thresholds must move by whole units in a few hundred steps, and are never decayed.
LEAST_BIAS_RATE = 0.02


def steps_in_an_epoch(fit: Fit) -> int:
    batch, bags = fit.setting.solver.batch, len(fit.partition.train)
    if batch == "auto":
        return max(math.ceil(bags / AUTO_BATCH), min(bags, AUTO_STEPS))
    return 1 if batch == "all" else math.ceil(bags / batch)


def bag_size(fit: Fit) -> int:
    size = fit.setting.solver.bag_size
    return ALL_TILES if size == "all" else size


class Descent:
    """It holds the labels of training bags alone."""

    def __init__(
        self,
        network: Network,
        tiles: Tiles,
        allowed: Tensor,
        fits: Sequence[Fit],
        seeds: Sequence[int],
    ) -> None:
        self._network, self._tiles, self._fits = network, tiles, fits
        self._solver, self._steps = fits[0].setting.solver, steps_in_an_epoch(fits[0])
        self._randoms = [np.random.default_rng(seed) for seed in seeds]
        self._trains = [fit.partition.train for fit in fits]
        self._bags, real = side_by_side(self._trains)
        self._allowed = allowed[self._bags] * torch.from_numpy(real).to(allowed)[..., None]
        balanced = self._solver.class_weights == "balanced"
        self._weights = network.head.loss_weights(self._allowed.mT, balanced)
        network.bias.data = network.head.initial_bias(self._allowed.mT, balanced)
        if not network.backbone:
            for at, train in enumerate(self._trains):
                network.mean[at, 0], network.factor[at, 0] = tiles.scaling(train)
        self._own = [network.bias, *network.pooling.parameters()]
        self._parameters = [
            *self._own,
            *(network.backbone.parameters() if network.backbone else ()),
        ]
        self._matrices = [
            each.weight
            for each in network.modules()
            if isinstance(each, Linear) and each.weight.requires_grad
        ]
        self.losses: list[list[float]] = [[] for _ in fits]
        self.watched: list[dict[int, Output]] = [{} for _ in fits]

    def run(self) -> list[bool]:
        """Says whether each fit converged."""
        network, stages = self._network, self._network.pooling.stages
        for stage in range(stages):
            with torch.no_grad():
                network.eval()
                network.pooling.begin_stage(stage, network.whole_bags(self._tiles, self._trains))
            patience = self._run_stage(stage)
        return patience.converged.tolist()

    def _run_stage(self, stage: int) -> Patience:
        network, solver = self._network, self._solver
        rate = max(solver.rate, LEAST_BIAS_RATE) if solver.name == "minibatch" else solver.rate
        optimisers = [
            Adam(self._parameters[:1], solver.model_copy(update={"rate": rate, "weight_decay": 0})),
            Adam(self._parameters[1:], solver),
        ]
        # A fit with a backbone is alone in its stack, so those weights need not be set aside.
        patience = Patience(self._own, [len(self._fits)], solver)
        watched = np.linspace(0, solver.epochs, WATCHED_EPOCHS + 1).round()
        for epoch in range(1, solver.epochs + 1):
            objective = self._run_epoch(optimisers, stage, epoch)
            running = (patience.epochs == 0).nonzero()[:, 0].tolist()
            for at, loss in zip(running, objective[running].tolist(), strict=True):
                self.losses[at].append(loss)
            if patience.all_stopped(epoch, objective):
                break
            if self._fits[0].watch and epoch in watched:
                held_out = [fit.partition.held_out for fit in self._fits]
                outputs = network.outputs(self._tiles, held_out)
                for at in running:
                    self.watched[at][len(self.losses[at])] = outputs[at]
        for parameter, final in zip(self._own, patience.final, strict=True):
            parameter.data.copy_(final)
        return patience

    def _run_epoch(self, optimisers: list[Adam], stage: int, epoch: int) -> Tensor:
        network, total = self._network.train(), self._weights.new_zeros(len(self._fits))
        for step, (places, real) in enumerate(self._batches()):
            stop_if_cancelled()
            done, steps = (epoch - 1) * self._steps + step, self._solver.epochs * self._steps
            if network.backbone:
                network.backbone.unfreeze(stage + (done + 1) / steps)
            total += self.gradients(places, real, (stage, done), done / steps)
            for optimiser in optimisers:
                optimiser.step([each.grad for each in optimiser.parameters], done / steps)
            network.pooling.after_step()
        return total / self._steps

    def gradients(
        self, places: Integers, real: np.ndarray, step: tuple[int, int], progress: float
    ) -> Tensor:
        """Sets them, for `places [fits, bags]` among the training bags. Returns the objectives."""
        network, most, fits = (
            self._network,
            bag_size(self._fits[0]),
            np.arange(len(places))[:, None],
        )
        for each in self._parameters:
            each.grad = None
        count = bags_in_a_pass(self._tiles.sizes.clip(max=most), bool(network.backbone))
        total = self._weights.new_zeros(len(places))
        for start in range(0, places.shape[1], count):
            own, used = places[:, start : start + count], real[:, start : start + count]
            network.noise.move_to(*step, start)
            batch = self._tiles.pack(self._bags[fits, own], used, most, self._randoms)
            weights = self._weights[fits, own] * torch.from_numpy(used * self._steps).to(total)
            losses = network.losses(batch, self._allowed[fits, own], progress)
            losses.backward(weights)
            total += (losses.detach() * weights).sum(1)
        return total + self._penalise(network.setting.C) if network.setting.C else total

    @torch.no_grad()
    def _penalise(self, c: float) -> Tensor:
        """‖W‖² / (2 C N) over the matrices that are being trained."""
        counts = self._weights.new_tensor([len(train) for train in self._trains])
        strength, total = 1 / (counts * c), torch.zeros_like(counts)
        for matrix in self._matrices:
            if matrix.grad is not None:
                matrix.grad.addcmul_(matrix, strength[:, None, None])
                total += matrix.square().sum((1, 2))
        return total * strength / 2

    def _batches(self) -> Iterator[tuple[Integers, np.ndarray]]:
        """Each fit shuffles its bags, and deals them into steps of nearly equal size."""
        orders = [r.permutation(len(t)) for r, t in zip(self._randoms, self._trains, strict=True)]
        places, real = side_by_side(orders)
        for step in range(self._steps):
            yield places[:, step :: self._steps], real[:, step :: self._steps]
