"""Small checkpoints in the makers' layouts, and the makers' arithmetic written out without timm."""

import numpy as np
import torch
from torch.nn import functional

from bench.features.catalogue import ENCODERS
from bench.features.network import Network

WIDTH, HEADS, DEPTH, GRID = 48, 3, 2, 4


def shrunk(name, patch):
    """The catalogue's record, with only its size changed."""
    encoder = ENCODERS[name]
    size = {"embed_dim": WIDTH, "num_heads": HEADS, "depth": DEPTH, "img_size": GRID * patch}
    return encoder.model_copy(update={"arguments": encoder.arguments | size})


def random_pixels(side):
    return np.random.default_rng(0).integers(0, 256, (3, side, side, 3), dtype=np.uint8)


def normalised(pixels, encoder):
    scaled = (pixels / 255 - encoder.preprocessing.mean) / encoder.preprocessing.std
    return torch.tensor(scaled, dtype=torch.float32).permute(0, 3, 1, 2)


def features(encoder, file, pixels, precision="float32"):
    return Network(encoder, file, torch.device("cpu"), precision).encode(pixels)


def random_tensors(shapes):
    generator = torch.Generator().manual_seed(0)
    return {key: 0.3 * torch.randn(shape, generator=generator) for key, shape in shapes.items()}


def layer(name, *shape):
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def vit_tensors(patch, positions, hidden, registers=0, swiglu=False, layer_scale=False):
    shapes = {"cls_token": (1, 1, WIDTH), "pos_embed": (1, positions, WIDTH)}
    shapes |= layer("patch_embed.proj", WIDTH, 3, patch, patch) | layer("norm", WIDTH)
    if registers:
        shapes["reg_token"] = (1, registers, WIDTH)
    for block in (f"blocks.{index}" for index in range(DEPTH)):
        shapes |= layer(f"{block}.norm1", WIDTH) | layer(f"{block}.norm2", WIDTH)
        shapes |= layer(f"{block}.attn.qkv", 3 * WIDTH, WIDTH)
        shapes |= layer(f"{block}.attn.proj", WIDTH, WIDTH)
        shapes |= layer(f"{block}.mlp.fc1", hidden, WIDTH)
        shapes |= layer(f"{block}.mlp.fc2", WIDTH, hidden // 2 if swiglu else hidden)
        if layer_scale:
            shapes |= {f"{block}.ls1.gamma": (WIDTH,), f"{block}.ls2.gamma": (WIDTH,)}
    return random_tensors(shapes)


def linear(values, tensors, name):
    return values @ tensors[f"{name}.weight"].T + tensors[f"{name}.bias"]


def norm(values, tensors, name, epsilon):
    centred = values - values.mean(-1, keepdim=True)
    scaled = centred / (centred.square().mean(-1, keepdim=True) + epsilon).sqrt()
    return scaled * tensors[f"{name}.weight"] + tensors[f"{name}.bias"]


def attend(queries, keys, values, heads):
    split = zip(*(each.chunk(heads, -1) for each in (queries, keys, values)), strict=True)
    return torch.cat([(q @ k.mT / k.shape[-1] ** 0.5).softmax(-1) @ v for q, k, v in split], -1)


def vit_tokens(tensors, images):
    """The class token, any registers, then the patches, after the final norm."""
    kernel, bias = tensors["patch_embed.proj.weight"], tensors["patch_embed.proj.bias"]
    patches = functional.conv2d(images, kernel, bias, stride=kernel.shape[-1]).flatten(2).mT
    prefix = [tensors[key] for key in ("cls_token", "reg_token") if key in tensors]
    tokens = torch.cat([*(each.expand(len(images), -1, -1) for each in prefix), patches], 1)
    # A table as long as the patches leaves the prefix without positions.
    tokens[:, -tensors["pos_embed"].shape[1] :] += tensors["pos_embed"]
    for block in (f"blocks.{index}" for index in range(DEPTH)):
        qkv = linear(norm(tokens, tensors, f"{block}.norm1", 1e-6), tensors, f"{block}.attn.qkv")
        attended = linear(attend(*qkv.chunk(3, -1), HEADS), tensors, f"{block}.attn.proj")
        tokens = tokens + attended * tensors.get(f"{block}.ls1.gamma", 1)
        hidden = linear(norm(tokens, tensors, f"{block}.norm2", 1e-6), tensors, f"{block}.mlp.fc1")
        if tensors[f"{block}.mlp.fc2.weight"].shape[1] == hidden.shape[-1]:
            hidden = functional.gelu(hidden)
        else:
            gate, value = hidden.chunk(2, -1)
            hidden = gate * gate.sigmoid() * value
        mixed = linear(hidden, tensors, f"{block}.mlp.fc2")
        tokens = tokens + mixed * tensors.get(f"{block}.ls2.gamma", 1)
    return norm(tokens, tensors, "norm", 1e-6)
