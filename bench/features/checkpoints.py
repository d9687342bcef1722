"""Loads a checkpoint strictly: every tensor of the model comes from the file, or nothing runs."""

import pickle
import zipfile
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from bench.compute.devices import GLOBAL_RANDOM
from bench.compute.files import read_json
from bench.features.encoders import Encoder
from bench.features.layouts import Tensors, convert
from bench.features.models import Model
from bench.spec.errors import BenchError
from bench.spec.phrases import counted

MOST_KEYS_SHOWN = 3


def check_checkpoint(encoder: Encoder, file: Path) -> None:
    """Refuses whatever `load_model` would, without building the weights in memory."""
    _matching_tensors(encoder, file, _empty_model(encoder, file), shapes_only=True)


def load_model(encoder: Encoder, file: Path | None, device: torch.device) -> Model:
    """With no file, the weights are random, and the same at every call."""
    if file is None:
        with GLOBAL_RANDOM, torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            return Model(encoder, empty=False).eval().requires_grad_(False).to(device)
    model = _empty_model(encoder, file)
    tensors = _matching_tensors(encoder, file, model, shapes_only=False)
    # Copies, so that a run does not depend on the mapped file staying as it is.
    copies = {
        key: tensors.pop(key).to(device, empty.dtype, copy=True).contiguous()
        for key, empty in model.state_dict().items()
    }
    model.load_state_dict(copies, strict=True, assign=True)
    return model.eval().requires_grad_(False).to(device)


def _empty_model(encoder: Encoder, file: Path) -> Model:
    model = Model(encoder)
    if encoder.weights.config:
        epsilon = _norm_epsilon(encoder, file.parent / encoder.weights.config)
        for module in model.modules():
            if isinstance(module, torch.nn.LayerNorm):
                module.eps = epsilon
    return model


def _norm_epsilon(encoder: Encoder, config: Path) -> float:
    """No tensor shows it, and timm and `transformers` differ on it, so it is not guessed."""
    try:
        return float(read_json(config)["layer_norm_eps"])
    except (LookupError, OSError, TypeError, ValueError):
        raise BenchError(
            f"{encoder.name}: {config} is missing or gives no layer_norm_eps. Put {config.name} "
            f"of {encoder.weights.repository} beside the checkpoint."
        ) from None


def _matching_tensors(encoder: Encoder, file: Path, model: Model, shapes_only: bool) -> Tensors:
    source = f"Use {encoder.weights.file} of {encoder.weights.repository}."
    try:
        tensors = _read(file)
    # A damaged file makes torch and safetensors raise errors of many kinds.
    except Exception as error:
        raise BenchError(
            f"{encoder.name}: {file} is truncated or unreadable ({_cause(error)}). {source}"
        ) from None
    if shapes_only:
        tensors = {key: tensor.to("meta") for key, tensor in tensors.items()}
    try:
        tensors = convert(tensors, encoder, model)
        faults = _differences(tensors, model.state_dict())
    # Conversions, timm's among them, take the shapes of the right model for granted.
    except (AssertionError, LookupError, RuntimeError, ValueError) as error:
        faults = [f"its tensors do not fit the {encoder.layout} layout ({_cause(error)})"]
    if faults:
        raise BenchError(
            f"{encoder.name}: {file} does not match this encoder: {'; '.join(faults)}. {source}"
        )
    return tensors


def _read(file: Path) -> Tensors:
    """Goes by content, since the files in the hub's cache have no suffix."""
    with file.open("rb") as stream:
        is_safetensors = stream.read(9)[8:] == b"{"  # a length, then a JSON header
    content: Any
    if is_safetensors:
        content = safetensors.torch.load_file(file)
    else:
        content = torch.load(file, "cpu", weights_only=True, mmap=zipfile.is_zipfile(file))
    if isinstance(content, dict):
        content = content.get("state_dict", content)
    if not isinstance(content, dict) or not all(map(torch.is_tensor, content.values())):
        raise ValueError("it is not a table of named tensors")
    return {key.removeprefix("module."): tensor for key, tensor in content.items()}


def _differences(found: Tensors, wanted: Tensors) -> list[str]:
    def shown(key: str) -> str:
        return key.removeprefix("trunk.")

    faults = {
        "missing": [shown(key) for key in wanted if key not in found],
        "unexpected": [shown(key) for key in found if key not in wanted],
        "of the wrong shape": [
            f"{shown(key)} is {list(found[key].shape)} and should be {list(tensor.shape)}"
            for key, tensor in wanted.items()
            if key in found and found[key].shape != tensor.shape
        ],
    }
    return [
        f"{counted(len(keys), 'tensor')} {fault} ({', '.join(keys[:MOST_KEYS_SHOWN])}"
        f"{', ...' if len(keys) > MOST_KEYS_SHOWN else ''})"
        for fault, keys in faults.items()
        if keys
    ]


def _cause(error: Exception) -> str:
    if isinstance(error, pickle.UnpicklingError):  # torch's message suggests running the code
        return "it holds something other than tensors, and pickled code is never run"
    return str(error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__
