"""From a record to a model without weights: a timm trunk, and the rule that reads its tokens."""

from contextlib import suppress
from typing import Any

import timm
import torch
from torch import nn

from bench.features.conch import ConchPooler
from bench.features.encoders import Encoder


class Model(nn.Module):
    """Normalised `[crops, 3, side, side]` to `[crops, width]`."""

    def __init__(self, encoder: Encoder, empty: bool = True) -> None:
        super().__init__()
        self.embedding = encoder.embedding
        self.trunk = empty_trunk(encoder, num_classes=0)
        if not empty or _lacks_computed_tensors(self.trunk):
            self.trunk = _trunk(encoder, num_classes=0)
        if self.embedding == "conch-pooler":
            with torch.device("meta" if empty else "cpu"):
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
    """On the meta device, where parameters take no memory and no time to initialise."""
    # A few of timm's constructors read the values of a tensor, which that device cannot give.
    with suppress(RuntimeError), torch.device("meta"):
        return _trunk(encoder, **arguments)
    return _trunk(encoder, **arguments)


def _trunk(encoder: Encoder, **arguments: Any) -> Any:
    arguments = encoder.arguments | arguments
    if encoder.swiglu:
        arguments |= {"mlp_layer": timm.layers.SwiGLUPacked, "act_layer": nn.SiLU}
    return timm.create_model(encoder.architecture, pretrained=False, **arguments)


def _lacks_computed_tensors(trunk: nn.Module) -> bool:
    """Some models compute tensors that no checkpoint holds, such as Swin's window masks."""
    stored = trunk.state_dict()
    computed = [buffer for name, buffer in trunk.named_buffers() if name not in stored]
    computed += [value for module in trunk.modules() for value in vars(module).values()]
    return any(isinstance(value, torch.Tensor) and value.is_meta for value in computed)
