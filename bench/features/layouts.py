"""Renames a checkpoint's tensors to the model's.

A layout discards only what it knows to be unused. Anything else passes through, so that the strict
comparison that follows can name it.
"""

import math
import re
import sys
from collections.abc import Callable

import timm
import torch

from bench.features.encoders import Encoder, Layout
from bench.features.models import Model, empty_trunk

Tensors = dict[str, torch.Tensor]

# Names are replaced in the order given: ".attention.output.dense." before ".output.dense.".
_TRANSFORMERS_UNUSED = r"embeddings\.mask_token|pooler\.|classifier\."
_TRANSFORMERS_NAMES = {
    "embeddings.cls_token": "cls_token",
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.patch_embeddings.projection.": "patch_embed.proj.",
    "encoder.layer.": "blocks.",
    ".attention.output.dense.": ".attn.proj.",
    ".layernorm_before.": ".norm1.",
    ".layernorm_after.": ".norm2.",
    ".intermediate.dense.": ".mlp.fc1.",
    ".output.dense.": ".mlp.fc2.",
    ".mlp.weights_in.": ".mlp.fc1.",
    ".mlp.weights_out.": ".mlp.fc2.",
    ".layer_scale1.lambda1": ".ls1.gamma",
    ".layer_scale2.lambda1": ".ls2.gamma",
    "layernorm.": "norm.",
}
_CONCH_UNUSED = (
    r"visual\.(proj_contrast|attn_pool_caption\.|ln_caption\.)|text\.|text_decoder\.|logit_scale"
)
_CONCH_NAMES = {
    "visual.trunk.": "trunk.",
    "visual.attn_pool_contrast.": "pooler.",
    "visual.ln_contrast.": "pooler.ln_contrast.",
}


def convert(tensors: Tensors, encoder: Encoder, model: Model) -> Tensors:
    return _LAYOUTS[encoder.layout](tensors, encoder, model)


def _exact(tensors: Tensors, encoder: Encoder, model: Model) -> Tensors:
    return {f"trunk.{key}": tensor for key, tensor in tensors.items()}


def _timm(tensors: Tensors, encoder: Encoder, model: Model) -> Tensors:
    """timm's own loader stops being strict once the classifier is removed, so it is not used."""
    whole = empty_trunk(encoder)
    family = timm.models.model_entrypoint(encoder.architecture.partition(".")[0]).__module__
    if adapt := getattr(sys.modules[family], "checkpoint_filter_fn", None):
        tensors = adapt(tensors, whole)
    kept = model.trunk.state_dict()
    classifier = whole.state_dict().keys() - kept.keys()
    # Older releases lack these counters, which only training reads.
    counters = {key: torch.tensor(0) for key in kept if key.endswith(".num_batches_tracked")}
    tensors = counters | {key: value for key, value in tensors.items() if key not in classifier}
    return _exact(tensors, encoder, model)


def _transformers_vit(tensors: Tensors, encoder: Encoder, model: Model) -> Tensors:
    tensors = {re.sub(r"^(vit|dinov2)\.", "", key): tensor for key, tensor in tensors.items()}
    tensors = _renamed(tensors, _TRANSFORMERS_UNUSED, _TRANSFORMERS_NAMES)
    for key in list(tensors):
        block, query, kind = key.partition(".attention.attention.query.")
        parts = [f"{block}.attention.attention.{role}.{kind}" for role in ("query", "key", "value")]
        if query and all(part in tensors for part in parts):
            tensors[f"{block}.attn.qkv.{kind}"] = torch.cat([tensors.pop(part) for part in parts])
    return _exact(tensors, encoder, model)


def _transformers_dinov2(tensors: Tensors, encoder: Encoder, model: Model) -> Tensors:
    return _with_positions_resampled(_transformers_vit(tensors, encoder, model), model, "bicubic")


def _conch(tensors: Tensors, encoder: Encoder, model: Model) -> Tensors:
    tensors = _renamed(tensors, _CONCH_UNUSED, _CONCH_NAMES)
    return _with_positions_resampled(tensors, model, "bilinear")


def _renamed(tensors: Tensors, unused: str, names: dict[str, str]) -> Tensors:
    def rename(key: str) -> str:
        for theirs, ours in names.items():
            key = key.replace(theirs, ours)
        return key

    return {rename(key): tensor for key, tensor in tensors.items() if not re.match(unused, key)}


def _with_positions_resampled(tensors: Tensors, model: Model, interpolation: str) -> Tensors:
    """Neither maker antialiases. timm does by default, which gives other features."""
    table = tensors.get("trunk.pos_embed")
    prefix = model.trunk.num_prefix_tokens
    if table is None or math.isqrt(patches := table.shape[1] - prefix) ** 2 != patches:
        return tensors
    table = timm.layers.resample_abs_pos_embed(
        table.float(),
        new_size=model.trunk.patch_embed.grid_size,
        num_prefix_tokens=prefix,
        interpolation=interpolation,
        antialias=False,
    )
    return tensors | {"trunk.pos_embed": table}


_LAYOUTS: dict[Layout, Callable[[Tensors, Encoder, Model], Tensors]] = {
    "timm": _timm,
    "exact": _exact,
    "transformers-vit": _transformers_vit,
    "transformers-dinov2": _transformers_dinov2,
    "conch": _conch,
}
