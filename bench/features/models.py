"""From a record to a model without weights: a timm trunk, and the rule that reads its tokens."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import timm
import torch
from torch import nn

from bench.features.conch import ConchPooler
from bench.features.encoders import Encoder


class Model(nn.Module):
    """Normalised `[crops, 3, side, side]` to `[crops, width]`. It cannot run until it is loaded."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.embedding = encoder.embedding
        self.trunk = empty_trunk(encoder, num_classes=0)
        if self.embedding == "conch-pooler":
            with torch.device("meta"):
                self.pooler = ConchPooler(self.trunk.embed_dim)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        if self.embedding == "own":
            return self.trunk(images)
        tokens = self.trunk.forward_features(images)
        if self.embedding == "conch-pooler":
            return self.pooler(tokens)
        if self.embedding == "cls":
            return tokens[:, 0]
        patches = tokens[:, self.trunk.num_prefix_tokens :]  # registers are no patches
        return torch.cat([tokens[:, 0], patches.mean(dim=1)], dim=1)


def empty_trunk(encoder: Encoder, **arguments: Any) -> Any:
    arguments = encoder.arguments | arguments
    if encoder.swiglu:
        arguments |= {"mlp_layer": timm.layers.SwiGLUPacked, "act_layer": nn.SiLU}
    if encoder.norm_epsilon is not None:
        arguments["norm_layer"] = partial(nn.LayerNorm, eps=encoder.norm_epsilon)
    with _parameters_on_meta():
        return timm.create_model(encoder.architecture, pretrained=False, **arguments)


@contextmanager
def _parameters_on_meta() -> Iterator[None]:
    """Parameters take no memory and no time to initialise.

    `torch.device("meta")` would also empty the buffers that a model computes for itself and no
    checkpoint holds, such as Swin's window masks.
    """

    def to_meta(module: nn.Module, name: str, parameter: nn.Parameter) -> nn.Parameter:
        return parameter if parameter.is_meta else nn.Parameter(parameter.to("meta"), False)

    with nn.modules.module.register_module_parameter_registration_hook(to_meta):
        yield
