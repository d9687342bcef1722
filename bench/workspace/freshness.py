"""Whether the board still follows from what is on disk."""

from collections.abc import Iterator
from typing import Any

from bench.compute.files import file_digest, read_json
from bench.workspace.layout import Workspace
from bench.workspace.methods import METHODS
from bench.workspace.seen_files import has_changed, load_seen


def changes_since(workspace: Workspace, facts: dict[str, Any]) -> Iterator[str]:
    """What has changed since the board with these `facts` was built."""
    sources = facts["sources"]
    if sources["methods"] != METHODS:
        yield "the version of Foldwise"
    for stored, sha256 in sources["files"].items():
        # A clone may lack the label table, and that makes its board no older.
        if (file := workspace.locate(stored)).is_file() and file_digest(file) != sha256:
            yield stored
    if workspace.manifest.exists() and (
        not workspace.audit.exists()
        or read_json(workspace.audit)["split_hash"] != facts["split_hash"]
    ):
        yield "the stored splits"
    latest = read_json(workspace.sources)["inputs"] if workspace.sources.exists() else {}
    seen = load_seen(workspace)
    for name, content in sources["inputs"].items():
        if latest.get(name, content) != content or (
            name in seen and has_changed(workspace, seen[name])
        ):
            yield f"the files of {name}"


def absent_inputs(workspace: Workspace, facts: dict[str, Any]) -> list[str]:
    """Inputs that the board cannot be checked against, because only their hashes are here."""
    return [each for each in facts["sources"]["places"] if not workspace.locate(each).exists()]
