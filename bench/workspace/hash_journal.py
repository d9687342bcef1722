"""The hashes of an inventory that did not finish, so that the next need not read those files."""

import contextlib
import json
from typing import Any

from bench.workspace.layout import Workspace
from bench.workspace.methods import METHODS


class HashJournal:
    """Apart from the seen files, which vouch for the board and so change only with an inventory."""

    def __init__(self, workspace: Workspace) -> None:
        self._file = workspace.local / f"hashes-{METHODS['inventory']}.jsonl"
        self._file.parent.mkdir(parents=True, exist_ok=True)
        self._known: dict[str, list[Any]] = {}
        for line in self._file.read_bytes().splitlines() if self._file.exists() else ():
            with contextlib.suppress(ValueError, TypeError):  # a kill can cut a line short
                key, hashes = json.loads(line)
                self._known[key] = hashes

    def get(self, *key: Any) -> list[Any] | None:
        return self._known.get(json.dumps(key)) if self._known else None

    def add(self, hashes: tuple[Any, ...], *key: Any) -> None:
        with self._file.open("a") as file:
            file.write("\n" + json.dumps([json.dumps(key), hashes]))

    def discard(self) -> None:
        self._file.unlink(missing_ok=True)
