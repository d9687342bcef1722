"""The inventory of a source of imported features."""

from typing import Any

from bench.compute.files import read_json
from bench.compute.progress import say
from bench.features.formats import SUFFIXES
from bench.spec.errors import BenchError
from bench.workspace.hashing import Hasher
from bench.workspace.layout import Workspace


def feature_hashes(workspace: Workspace, slug: str, stored: str, hasher: Hasher) -> dict[str, Any]:
    folder, earlier = workspace.locate(stored), workspace.stage_settings(f"features/{slug}")
    if not folder.is_dir() and earlier.exists() and read_json(earlier).get("folder") == stored:
        say(f"{folder} is not here, so its stored features stand.")
        return read_json(earlier)["hashes"]
    paths = [path for path in hasher.search(slug, folder) if path.endswith(SUFFIXES)]
    hashed = hasher.hash(slug, folder, paths, images=False)
    if problems := [f"{folder / p}: {each.problem}" for p, each in hashed.items() if each.problem]:
        raise BenchError.listing(problems)
    return {path: hashed[path].sha256 for path in paths}
