"""Weights from the Hugging Face hub, checked against their pin."""

import math
from pathlib import Path

from huggingface_hub import hf_hub_download

from bench.compute.files import file_digest
from bench.features.catalogue import TIMM_PREFIX
from bench.features.encoders import Encoder, Preprocessing, Weights
from bench.spec.errors import BenchError, SettingsError, suggestion


def fetch_weights(weights: Weights) -> Path:
    path = _download(weights.repository, weights.file, weights.revision)
    if file_digest(path) != weights.sha256:
        raise BenchError(
            f"{path.resolve()}: these are not the pinned weights of {weights.repository} "
            f"(SHA-256 {weights.sha256[:12]}). Delete the file, so that it is downloaded again."
        )
    return path


def pin_timm_model(name: str) -> Encoder:
    """A record for `timm:<model>`, at the hub's present revision, with timm's preprocessing."""
    import timm

    model = name.removeprefix(TIMM_PREFIX).removeprefix("timm/")
    try:
        config = timm.get_pretrained_cfg(model, allow_unregistered=False)
    except RuntimeError:
        close = suggestion(model, timm.list_pretrained())
        raise SettingsError(f'timm has no pretrained model "{model}".{close}') from None
    channels, height, width = config.input_size
    if not config.hf_hub_id or config.hf_hub_filename or (channels, height) != (3, width):
        raise SettingsError(
            f'"{model}" needs pretrained weights in timm\'s own hub layout, for square RGB '
            "images. Choose another model, or bring its features with {features: FOLDER}."
        )
    repository, _, revision = config.hf_hub_id.partition("@")
    path = _download(repository, "model.safetensors", revision or None)
    return Encoder(
        name=name,
        architecture=f"{config.architecture}.{config.tag}" if config.tag else config.architecture,
        weights=Weights(repository=repository, revision=path.parent.name, sha256=file_digest(path)),
        preprocessing=Preprocessing(
            resize=math.floor(height / config.crop_pct),
            crop=height,
            interpolation=config.interpolation,
            mode=config.crop_mode,
            mean=config.mean,
            std=config.std,
        ),
        licence=config.license,
    )


def _download(repository: str, file: str, revision: str | None) -> Path:
    try:
        return Path(hf_hub_download(repository, file, revision=revision))
    # The hub's client raises its own errors and those of its HTTP library.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise BenchError(
            f"The weights of {repository} could not be downloaded ({cause}). Check the connection "
            "to huggingface.co, or set HF_HOME to a cache that holds them."
        ) from None
