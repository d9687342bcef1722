"""A pooling and a link together, and the use of one that has been fitted."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import NamedTuple

from torch import Tensor

from bench.heads.catalogue import POOLINGS, make_link
from bench.heads.links.base import Link
from bench.heads.poolings.base import Pooling
from bench.heads.scaling import Scaling
from bench.spec.candidate import PoolingChoice
from bench.stats.arrays import Floats, Integers


class Model(NamedTuple):
    """One fit."""

    scaling: Scaling
    parameters: list[Tensor]  # the matrix, the link's bias, then the pooling's own

    def tensors(self) -> dict[str, Tensor]:
        names = ["weights", "bias", *(f"pooling{n}" for n in range(len(self.parameters) - 2))]
        named = self.scaling._asdict() | dict(zip(names, self.parameters, strict=True))
        return {name: each.cpu().clone() for name, each in named.items() if each is not None}

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor]) -> "Model":
        own = [tensors[name] for name in sorted(tensors) if name.startswith("pooling")]
        scaling = Scaling(tensors.get("fill"), tensors["mean"], tensors["factor"])
        return cls(scaling, [tensors["weights"], tensors["bias"], *own])


class Output(NamedTuple):
    probabilities: Floats  # [bags, classes]
    predicted: Integers  # [bags]
    logits: Floats  # [bags, the link's logits]


@dataclass(frozen=True)
class Head:
    link: Link
    pooling: Pooling
    partial_labels: bool = False

    @classmethod
    def named(
        cls, link: str, classes: int, pooling: PoolingChoice | None = None, partial: bool = False
    ) -> "Head":
        pooling = pooling or PoolingChoice()
        return cls(make_link(link, classes), resolve_name(POOLINGS[pooling.name])(pooling), partial)

    def logits(self, projected: Tensor, slots: Tensor, bias: Tensor, *own: Tensor) -> Tensor:
        return self.link.logits(self.pooling.pool(projected, slots, *own), bias)

    def sample_losses(self, logits: Tensor, allowed: Tensor) -> Tensor:
        """With partial labels, −log Σ p_k over the allowed classes, for every sample and link."""
        if not self.partial_labels:
            return self.link.sample_losses(logits, allowed)
        return -(self.link.log_probabilities(logits) + 1e30 * (allowed - 1)).logsumexp(-2)

    def loss_weights(self, allowed: Tensor, real: Tensor) -> Tensor:
        if not self.partial_labels:
            return self.link.loss_weights(allowed, real)
        return real / real.sum(-1, keepdim=True)

    def predict(self, scaled: Tensor, slots: Tensor, parameters: list[Tensor]) -> list[Output]:
        """For each of several fits that share a scaling; `parameters` lead with an axis of fits."""
        weights, *rest = (each[None] for each in parameters)
        logits = self.logits(weights @ scaled.T, slots[None], *rest)[0]
        probabilities = self.link.log_probabilities(logits).softmax(-2)
        tensors = probabilities.mT, self.link.predict(logits), logits.mT
        return list(map(Output, *(each.cpu().numpy() for each in tensors)))
