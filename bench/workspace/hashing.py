"""Hashes input files, and reads each image once to find damage and identical pixels."""

from pathlib import Path
from typing import Any, NamedTuple

from bench.compute.files import digest, file_digest, write_json
from bench.compute.progress import track
from bench.compute.threads import threaded_map
from bench.spec.errors import BenchError
from bench.workspace.layout import Workspace
from bench.workspace.methods import METHODS
from bench.workspace.seen_files import listing, load_seen, stamp


class Hashed(NamedTuple):
    sha256: str | None = None
    pixels: str | None = None
    problem: str | None = None


class Hasher:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._before = load_seen(workspace)
        self._seen: dict[str, Any] = {}

    def search(self, name: str, folder: Path) -> list[str]:
        found = listing(self._workspace, folder)
        if found:
            self._seen[name] = {"folder": str(folder), "listing": digest(found), "files": {}}
        return found

    def hash(self, name: str, folder: Path, paths: list[str], images: bool) -> dict[str, Hashed]:
        before = self._before.get(name, {}).get("files", {})
        seen = self._seen.setdefault(name, {"files": {}})["files"]
        results, unread = {}, []
        for path in dict.fromkeys(paths):
            file = str(folder / path)
            if (now := stamp(file)) is None:
                results[path] = Hashed(
                    problem=f"is not in {folder}. Correct the path, or cohort.root."
                )
            elif file in before and before[file][0] == now:
                seen[file], results[path] = before[file], Hashed(*before[file][1:])
            else:
                unread.append((path, file, now))
        fresh = threaded_map(lambda job: _read(Path(job[1]), images), unread)
        for (path, file, now), hashed in zip(
            unread, track(fresh, len(unread), f"Hashing {name}"), strict=True
        ):
            results[path] = hashed
            if not hashed.problem:
                seen[file] = [now, hashed.sha256, hashed.pixels]
        return results

    def save(self) -> None:
        write_json(
            self._workspace.seen_files, {"method": METHODS["inventory"], "inputs": self._seen}
        )


def _read(file: Path, image: bool) -> Hashed:
    try:
        if not image:
            return Hashed(file_digest(file))
        from bench.images.reading import pixel_digest, read_rgb

        return Hashed(file_digest(file), pixel_digest(read_rgb(file)))
    except BenchError as error:
        return Hashed(problem=f"{error}. Replace the file, or remove it from the cohort.")
    except OSError as error:
        return Hashed(
            problem=f"cannot be opened ({error.strerror}). Check the file and its rights."
        )
