"""Weights from the Hugging Face hub or a local file, checked against their pin."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

from bench.compute.files import file_digest
from bench.features.access import REFUSED, ask_hub, cause_of, http_status, snapshots
from bench.features.catalogue import TIMM_PREFIX
from bench.features.encoders import Encoder, Preprocessing, Weights, checkpoint_file
from bench.spec.candidate import RANDOM_WEIGHTS
from bench.spec.errors import BenchError, SettingsError, suggestion

# Behind a slow mirror, people set this to years, which overflows the HTTP client's wait.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86_400)


def resolve_weights(weights: Weights) -> Weights:
    """Checks that the weights can be had, and fills in the revision and hash that they lack.

    A local checkpoint has a hash, but no revision that could be looked up.
    """
    if weights.path is not None:
        file = checkpoint_file(Path(weights.path), weights)
        return weights.model_copy(update={"sha256": weights.sha256 or file_digest(file)})
    revision, sha256 = _pin_in_cache(weights, weights.revision) or _pin_on_hub_or_any_copy(weights)
    return weights.model_copy(
        update={"revision": weights.revision or revision, "sha256": weights.sha256 or sha256}
    )


def weights_file(weights: Weights) -> Path | None:
    """None where random weights were asked for."""
    return None if weights.sha256 == RANDOM_WEIGHTS else fetch_weights(weights)


def fetch_weights(weights: Weights) -> Path:
    """The local checkpoint or the download, once its bytes are known to be the pinned ones."""
    if weights.sha256 is None:
        weights = resolve_weights(weights)
    if weights.path is not None:
        file = checkpoint_file(Path(weights.path), weights)
        remedy = "Put the pinned checkpoint back at that path."
    else:
        if weights.config:
            _download(weights.model_copy(update={"file": weights.config}))
        file = _download(weights)
        remedy = "Delete the file, so that it is downloaded again."
    if file_digest(file) != weights.sha256:
        raise BenchError(
            f"{file.resolve()}: these are not the pinned weights of {weights.repository} "
            f"(SHA-256 {weights.sha256!s:.12}). {remedy}"
        )
    return file


def pin_timm_model(name: str, path: Path | None = None, random: bool = False) -> Encoder:
    """A record for `timm:<model>`, with timm's preprocessing. With `path`, no hub is asked."""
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
    weights = Weights(repository=repository, revision=revision or None)
    if path is not None:
        weights = Weights(repository=repository, path=str(checkpoint_file(path, weights)))
    return Encoder(
        name=name,
        architecture=f"{config.architecture}.{config.tag}" if config.tag else config.architecture,
        weights=weights if random else resolve_weights(weights),
        preprocessing=Preprocessing(
            resize=math.floor(height / config.crop_pct),
            crop=height,
            interpolation=config.interpolation,
            mode=config.crop_mode,
            mean=config.mean,
            std=config.std,
        ),
        licence=config.license,
        met_real_weights=True,
    )


def _pin_in_cache(weights: Weights, revision: str | None) -> tuple[str, str] | None:
    cached = try_to_load_from_cache(weights.repository, weights.file, revision=revision)
    if not isinstance(cached, str):
        return None
    file = Path(cached)
    # The cache names a large file after the hub's hash of it, which a damaged copy does not share.
    stated = weights.sha256 or _as_sha256(file.resolve().name)
    return file.parent.name, stated or file_digest(file)


def _pin_on_hub_or_any_copy(weights: Weights) -> tuple[str, str]:
    """A download by revision, as ours are, leaves the cache no note of which revision is `main`."""
    try:
        return _pin_on_hub(weights)
    except BenchError:
        copies = list(snapshots(weights).glob(f"*/{weights.file}"))
        if weights.revision is None and copies:
            newest = max(copies, key=lambda copy: copy.lstat().st_mtime)
            if pin := _pin_in_cache(weights, newest.parent.name):
                return pin
        raise


def _pin_on_hub(weights: Weights) -> tuple[str, str]:
    with _explaining_failure(weights):
        revision, tag, _ = ask_hub(weights)
    # A mirror may tag a file with something other than its hash.
    stated = weights.sha256 or _as_sha256(tag)
    pinned = weights.model_copy(update={"revision": revision})
    return revision, stated or file_digest(_download(pinned))


def _as_sha256(tag: str | None) -> str | None:
    return tag if re.fullmatch("[0-9a-f]{64}", tag or "") else None


def _download(weights: Weights) -> Path:
    with _explaining_failure(weights):
        return Path(hf_hub_download(weights.repository, weights.file, revision=weights.revision))


@contextmanager
def _explaining_failure(weights: Weights) -> Iterator[None]:
    try:
        yield
    # The hub's client raises its own errors and those of its HTTP library.
    except Exception as error:
        raise BenchError(_refusal(weights, error)) from None


def _refusal(weights: Weights, error: Exception) -> str:
    status = http_status(error)
    access = (
        f"ask for access at https://huggingface.co/{weights.repository}, then log in with "
        "`hf auth login` or set HF_TOKEN."
    )
    if status in REFUSED:
        fault = f"Access to the weights of {weights.repository} was refused (HTTP {status})."
        advice = f"To get it, {access}"
    else:
        fault = (
            f"{weights.file} of {weights.repository} could not be downloaded ({cause_of(error)})."
        )
        advice = (
            "Check the connection to huggingface.co, or set HF_HOME to a cache that holds it. "
            f"If it is gated, {access}"
        )
    return f"{fault} {advice} Offline, give the encoder a downloaded copy with `weights: PATH`."
