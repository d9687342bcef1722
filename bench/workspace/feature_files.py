"""The inventory of a source of imported features."""

from typing import Any

from bench.compute.files import read_json
from bench.compute.progress import say
from bench.features.formats import LOCK, SUFFIXES, UNREAD
from bench.workspace.hashing import Hasher
from bench.workspace.layout import Workspace


def feature_hashes(workspace: Workspace, slug: str, stored: str, hasher: Hasher) -> dict[str, Any]:
    """A file that cannot be opened is left for the features stage, which saves the others."""
    source, earlier = workspace.locate(stored), workspace.stage_settings(f"features/{slug}")
    if not source.exists() and earlier.exists() and read_json(earlier).get("folder") == stored:
        say(f"{source} is not here, so its stored features stand.")
        return read_json(earlier)["hashes"]
    if source.is_file():
        folder, found = source.parent, [source.name]
    else:
        folder, found = source, hasher.search(slug, source)
    paths = [path for path in found if path.lower().endswith((*SUFFIXES, LOCK))]
    unlocked = [path for path in paths if not path.lower().endswith(LOCK)]
    hashed = hasher.hash(slug, folder, unlocked, images=False)
    return dict.fromkeys(paths, UNREAD) | {p: each.sha256 or UNREAD for p, each in hashed.items()}
