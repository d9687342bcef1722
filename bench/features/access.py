"""Whether an encoder's weights can be had, found without downloading them."""

from pathlib import Path
from typing import Literal, NamedTuple

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.file_download import repo_folder_name

from bench.features.encoders import Weights

SECONDS_TO_ANSWER = 5
REFUSED = 401, 403


class Access(NamedTuple):
    state: Literal["cached", "downloadable", "gated", "unreachable"]
    detail: str


def access_to(weights: Weights) -> Access:
    if _is_cached(weights):
        return Access("cached", weights.repository)
    if constants.HF_HUB_OFFLINE:
        return Access("unreachable", "not cached, and HF_HUB_OFFLINE is set")
    try:
        *_, size = ask_hub(weights)
    # The hub's client raises its own errors and those of its HTTP library.
    except Exception as error:
        if (status := http_status(error)) in REFUSED:
            page = f"https://huggingface.co/{weights.repository}"
            return Access("gated", f"ask for access at {page}, then run `hf auth login`")
        cause = f"the hub answers HTTP {status}" if status else cause_of(error)
        return Access("unreachable", cause)
    return Access("downloadable", weights.repository + (f", {size / 1e6:,.0f} MB" if size else ""))


def ask_hub(weights: Weights) -> tuple[str, str | None, int | None]:
    """The file's revision, tag and size."""
    url = hf_hub_url(weights.repository, weights.file, revision=weights.revision)
    answer = get_hf_file_metadata(url, timeout=SECONDS_TO_ANSWER)
    if answer.commit_hash is None:
        raise ConnectionError("the answer names no revision, so it is not the hub's")
    return answer.commit_hash, answer.etag, answer.size


def http_status(error: Exception) -> int | None:
    return error.response.status_code if isinstance(error, HfHubHTTPError) else None


def cause_of(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def snapshots(weights: Weights) -> Path:
    """The cache's folder that holds one for each downloaded revision."""
    folder = repo_folder_name(repo_id=weights.repository, repo_type="model")
    return Path(constants.HF_HUB_CACHE, folder, "snapshots")


def _is_cached(weights: Weights) -> bool:
    copies = snapshots(weights).glob(weights.revision or "*")
    names = [name for name in (weights.file, weights.config) if name]
    return any(all((copy / name).is_file() for name in names) for copy in copies)
