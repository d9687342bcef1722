"""Hashes input files, and reads each field once to find damage and identical pixels."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from bench.compute.files import digest, file_digest, write_json
from bench.compute.progress import track
from bench.compute.threads import threaded_map
from bench.images.sources import FIELD, FOLDER, SLIDE, content_digest, kind_of, tile_digests
from bench.spec.errors import BenchError
from bench.workspace.hash_journal import HashJournal
from bench.workspace.layout import Workspace
from bench.workspace.methods import METHODS
from bench.workspace.seen_files import listing, load_seen, stamp

if TYPE_CHECKING:
    from PIL.Image import Image

    from bench.images.copies.signatures import Signature


class Hashed(NamedTuple):
    sha256: str | None = None
    pixels: str | None = None
    problem: str | None = None
    kind: str | None = None


def hash_image(file: Path, no_slides: bool) -> Hashed:
    return _read(file, True, no_slides)[0]


class Hasher:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._before, self._journal = load_seen(workspace), HashJournal(workspace)
        self._seen: dict[str, Any] = {}

    def search(self, name: str, folder: Path) -> list[str]:
        found = listing(self._workspace, folder)
        if found:
            self._seen[name] = {"folder": str(folder), "listing": digest(found), "files": {}}
        return found

    def hash(
        self, name: str, folder: Path, paths: list[str], images: bool, no_slides: bool = False
    ) -> dict[str, Hashed]:
        """With `no_slides`, even a large or a tiled image is read as a field."""
        earlier = self._before.get(name, {})
        before = earlier["files"] if earlier.get("no_slides") == no_slides else {}
        self._seen.setdefault(name, {"files": {}})["no_slides"] = no_slides
        seen = self._seen[name]["files"]
        results, unread = {}, []
        for path in dict.fromkeys(paths):
            file = str(folder / path)
            if (now := stamp(file)) is None:
                results[path] = Hashed(
                    problem=f"is not in {folder}. Correct the path, or cohort.root."
                )
            elif noted := self._journal.get(file, now, images, no_slides):
                seen[file], results[path] = [now, *noted], Hashed(*noted)
            elif file in before and before[file][0] == now:
                seen[file], results[path] = before[file], Hashed(*before[file][1:])
            else:
                unread.append((path, file, now))
        files = [Path(file) for _, file, _ in unread]
        # A clone has the search's results, and may never need the signatures.
        if images and files and not self._workspace.found_copies.exists():
            fresh = self._hash_and_sign(files, no_slides)
        else:
            fresh = threaded_map(lambda file: read_input(file, images, no_slides), files)
        for (path, file, now), hashed in zip(
            unread, track(fresh, len(unread), f"Hashing {name}"), strict=True
        ):
            results[path] = hashed
            if not hashed.problem:
                seen[file] = [now, *hashed]
                self._journal.add(hashed, file, now, images, no_slides)
        return results

    def save(self) -> None:
        self._journal.discard()
        write_json(
            self._workspace.seen_files, {"method": METHODS["inventory"], "inputs": self._seen}
        )

    def _hash_and_sign(self, files: list[Path], no_slides: bool) -> Iterator[Hashed]:
        """One decoding serves the search for near-duplicates too."""
        from bench.images.copies.cache import SignatureCache
        from bench.images.copies.signatures import signature_of

        def read(file: Path) -> tuple[Hashed, "Signature | None"]:
            hashed, field = _read(file, True, no_slides)
            return hashed, signature_of(field) if field else None

        with closing(SignatureCache(self._workspace.signatures(METHODS["copies"]))) as cache:
            for hashed, signature in threaded_map(read, files):
                if signature:
                    cache.add([(str(hashed.pixels), signature)])
                yield hashed


def read_input(file: Path, image: bool, no_slides: bool) -> Hashed:
    return _read(file, image, no_slides)[0]


def _read(file: Path, image: bool, no_slides: bool) -> tuple[Hashed, "Image | None"]:
    """With the pixels, if it is a field."""
    try:
        return _read_image(file, no_slides) if image else (Hashed(file_digest(file)), None)
    except OSError as error:
        problem = f"cannot be opened ({error.strerror}). Check the file and its rights."
        return Hashed(problem=problem), None


def _read_image(path: Path, no_slides: bool) -> tuple[Hashed, "Image | None"]:
    """Damage to a slide or a tile shows only on decoding it, so the features stage reports it."""
    from bench.images.reading import pixel_digest, read_rgb
    from bench.images.slides.opening import slide_pixel_digest

    if (kind := kind_of(path)) == FOLDER:
        tiles = tile_digests(path)
        pixels = digest(sorted(tiles.values())) if tiles else None
        return Hashed(digest(tiles), pixels, kind=kind), None
    sha256 = content_digest(path)
    if kind == SLIDE and not no_slides:
        return Hashed(sha256, slide_pixel_digest(path) or sha256, kind=kind), None
    try:
        field = read_rgb(path)
        return Hashed(sha256, pixel_digest(field), kind=FIELD), field
    except BenchError as error:
        problem = f"{error}. Replace the file, or remove it from the cohort."
        return Hashed(sha256, problem=problem, kind=FIELD), None
