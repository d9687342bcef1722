"""Whether an encoder's weights can be had, found without downloading them."""

from pathlib import Path
from typing import Literal, NamedTuple

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.file_download import repo_folder_name

from bench.features.encoders import Weights

SECONDS_TO_ANSWER = 3


class Access(NamedTuple):
    state: Literal["cached", "downloadable", "gated", "unreachable"]
    detail: str


def access_to(weights: Weights) -> Access:
    if _is_cached(weights):
        return Access("cached", weights.repository)
    if constants.HF_HUB_OFFLINE:
        return Access("unreachable", "not cached, and HF_HUB_OFFLINE is set")
    url = hf_hub_url(weights.repository, weights.file, revision=weights.revision)
    try:
        answer = get_hf_file_metadata(url, timeout=SECONDS_TO_ANSWER)
    # The hub's client raises its own errors and those of its HTTP library.
    except Exception as error:
        status = error.response.status_code if isinstance(error, HfHubHTTPError) else None
        if status in (401, 403):
            page = f"https://huggingface.co/{weights.repository}"
            return Access("gated", f"ask for access at {page}, then run `hf auth login`")
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        return Access("unreachable", f"the hub answers HTTP {status}" if status else cause)
    if answer.commit_hash is None:
        return Access("unreachable", "the answer names no revision, so it is not the hub's")
    size = f", {answer.size / 1e6:,.0f} MB" if answer.size else ""
    return Access("downloadable", f"{weights.repository}{size}")


def _is_cached(weights: Weights) -> bool:
    folder = repo_folder_name(repo_id=weights.repository, repo_type="model")
    copies = Path(constants.HF_HUB_CACHE, folder, "snapshots").glob(weights.revision or "*")
    names = [name for name in (weights.file, weights.config) if name]
    return any(all((copy / name).is_file() for name in names) for copy in copies)
