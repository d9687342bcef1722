"""One fitted network."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from bench.compute.devices import device_with_float64
from bench.features.bags import Bags
from bench.heads.dropout import Noise
from bench.heads.head import Head, Output
from bench.heads.mil.network import MakeBackbone, Network
from bench.heads.mil.tiles import Tiles
from bench.spec.grid import Setting
from bench.stats.arrays import Floats

_BACKBONE = "backbone."


@dataclass(frozen=True)
class BagModel:
    head: Head
    setting: Setting
    state: dict[str, Tensor]
    make_backbone: MakeBackbone | None = None

    @classmethod
    def of(cls, network: Network, fit: int, make_backbone: MakeBackbone | None) -> "BagModel":
        state = {
            name: (each if name.startswith(_BACKBONE) else each[fit : fit + 1]).cpu().clone()
            for name, each in network.state_dict().items()
        }
        return cls(network.head, network.setting, state, make_backbone)

    def tensors(self) -> dict[str, Tensor]:
        return self.state

    def output(self, bags: Bags) -> Output:
        return self._network.outputs(self._tiles(bags), [np.arange(len(bags))])[0]

    @torch.no_grad()
    def tile_scores(self, bag: Floats) -> tuple[Floats, Floats]:
        """Each tile's share and score, `[1 or classes, tiles]`."""
        network = self._network
        [(batch, _)] = network.whole_bags(self._tiles([bag]), [np.arange(1)])
        shares, scores = network.pooling.tile_scores(batch)
        return shares[0, 0].cpu().numpy(), scores[0, 0].cpu().numpy()

    def _tiles(self, bags: Bags) -> Tiles:
        return Tiles(bags, device_with_float64(), pixels=bool(self.make_backbone))

    @cached_property
    def _network(self) -> Network:
        backbone = self.make_backbone() if self.make_backbone else None
        width = self.state["mean"].shape[-1]
        network = Network(self.head, self.setting, width, [0], Noise(0), backbone)
        network.load_state_dict(self.state)
        return network.to(device_with_float64()).in_float64().eval()
