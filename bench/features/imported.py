"""`{features: FOLDER}`: a file for each sample, or one Parquet file of all, into the store."""

import hashlib
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from bench.compute.files import digest, file_digest
from bench.compute.progress import track
from bench.features.bag_files import read_bag
from bench.features.formats import BAG_SUFFIXES, LOCK, TABLE_SUFFIX
from bench.features.matching import Match, composed, match_names, short_names
from bench.features.store import Entry, FeatureStore
from bench.features.table_file import FeatureTable
from bench.spec.errors import BenchError
from bench.spec.phrases import first_few


def update_imported(
    store: FeatureStore, samples: pl.DataFrame, folder: Path, hashes: dict[str, str], method: int
) -> None:
    """`hashes` has the SHA-256 of each file in `folder`, or of `folder` if that is a Parquet file.

    Only scored samples must have features. Excluded ones, if given, only keep another sample from
    taking their file. What can be read is saved, whatever else fails.
    """
    job = _Import(store, samples, method)
    try:
        if list(hashes) == [folder.name] and not folder.is_dir():
            job.from_table(folder, hashes[folder.name])
        else:
            job.from_folder(folder, hashes)
    finally:
        job.writer.save()
    job.finish()


class _Import:
    def __init__(self, store: FeatureStore, samples: pl.DataFrame, method: int) -> None:
        self._store, self._method = store, method
        self.writer = store.writer({"precision": "as imported", "method": method})
        self._status: dict[str, str] = dict(samples["sample", "status"].drop_nulls().rows())
        self._keys: dict[str, str] = {}
        self._sources: dict[str, str] = {}
        self._problems: list[str] = []

    def from_folder(self, folder: Path, hashes: dict[str, str]) -> None:
        files, locks = _by_name(hashes)
        matches = self._match(files.keys() | locks.keys())
        tables = [path for path in hashes if path.lower().endswith(TABLE_SUFFIX)]
        if tables and not any(match.own or match.shared for match in matches.values()):
            if len(tables) > 1:
                raise BenchError(
                    f"{folder} holds several Parquet files: {first_few(tables)}. "
                    "Name the one that has all the samples."
                )
            self.from_table(folder / tables[0], hashes[tables[0]])
            return
        self._problems += [
            f"{folder}: {table} and the samples' own files both hold features. "
            "Name the Parquet file itself, or move it."
            for table in tables
            if self._holds_samples(folder / table)
        ]
        deeper = {posixpath.basename(name): paths[0] for name, paths in files.items()}
        for sample, match in track(matches.items(), len(matches), "Importing features"):
            found = [path for name in match.own for path in files.get(name, [])]
            if locked := [locks[name] for name in match.own if name in locks]:
                self._problems.append(
                    f'{folder / locked[0]} (sample "{sample}"): this lock says that its features '
                    "are unfinished. Let the tool finish, or remove both and extract them again."
                )
            elif len(found) > 1:
                self._problems.append(
                    f'{folder}: {" and ".join(found)} are both there for sample "{sample}". '
                    "Remove one."
                )
            elif found:
                self._add_file(sample, folder / found[0], hashes[found[0]])
            else:
                name = short_names(sample)[-1]
                remedy = "Add the file, or remove the sample's row."
                if other := deeper.get(name):
                    remedy = f"There is {other}: if that is it, name its folder."
                lack = f"has no {name}.npy, .pt, .h5 or .safetensors. {remedy}"
                self._note_absent(folder, sample, match, lack)

    def from_table(self, path: Path, sha256: str) -> None:
        signature = digest([self._method, sha256, sorted(self._status.items())])
        noted = self._store.table_keys(signature)
        if noted and all(key in self.writer for key in noted.values()):
            self._keys, self._sources = noted, dict.fromkeys(noted, str(path))
            return
        try:
            _require_unchanged(path, sha256)
            self._add_rows(path, FeatureTable(path))
            _require_unchanged(path, sha256)
        except BenchError as error:
            self._problems.append(f"{path}: {error}")
        if not self._problems:
            self._store.note_table_keys(signature, self._keys)

    def finish(self) -> None:
        widths = {sample: width for sample, (_, width) in self.writer.shapes(self._keys).items()}
        for usual, _ in Counter(widths.values()).most_common(1):
            self._problems += [
                f'{self._sources[sample]} (sample "{sample}"): its vectors have {width} values, '
                f"and most have {usual}. Extract every sample with one encoder."
                for sample, width in widths.items()
                if width != usual
            ]
        if self._problems:
            raise BenchError.listing(self._problems)
        if any(self._keys.get(sample, key) != key for sample, key in self._store.keys().items()):
            self._store.count_overwrite()
        self.writer.finish(self._keys)

    def _add_file(self, sample: str, path: Path, sha256: str) -> None:
        key = digest([self._method, sha256])[:32]
        try:
            if key not in self.writer:
                try:
                    entry = read_bag(path)
                finally:  # a file that has changed or gone is the better explanation
                    _require_unchanged(path, sha256)
                self.writer.add(key, entry)
            self._keys[sample], self._sources[sample] = key, str(path)
        except BenchError as error:
            self._problems.append(f'{path} (sample "{sample}"): {error}')

    def _add_rows(self, path: Path, table: FeatureTable) -> None:
        owners = {}
        for sample, match in self._match(table.ids).items():
            if len(match.own) > 1:
                both = " and ".join(f'"{name}"' for name in match.own)
                self._problems.append(f'{path}: {both} are both sample "{sample}". Remove one.')
            elif match.own:
                owners[match.own[0]] = sample
            else:
                lack = f"has no row; the ids are like {first_few(table.ids[:2])}. Add its features."
                self._note_absent(path, sample, match, lack)
        for name, entry in track(table.entries(owners), len(owners), "Importing features"):
            sample = owners[name]
            if isinstance(entry, BenchError):
                self._problems.append(f'{path} (sample "{sample}"): {entry}')
                continue
            key = _content_key(entry, self._method)
            if key not in self.writer:
                self.writer.add(key, entry)
            self._keys[sample], self._sources[sample] = key, str(path)

    def _match(self, names: Iterable[str]) -> dict[str, Match]:
        matches = match_names(self._status, names)
        return {s: match for s, match in matches.items() if self._status[s] != "excluded"}

    def _holds_samples(self, path: Path) -> bool:
        """A label table may lie among the feature files."""
        try:
            return any(match.own for match in self._match(FeatureTable(path).ids).values())
        except BenchError:
            return False

    def _note_absent(self, source: Path, sample: str, match: Match, lack: str) -> None:
        if self._status[sample] != "hard":
            return
        for name, rivals in match.shared.items():
            lack = (
                f'cannot take the features named "{name}", which could be those of '
                f"{', '.join(rivals)}. Name each sample's features after its whole id."
            )
        self._problems.append(f'{source}: sample "{sample}" {lack}')


def _by_name(paths: Iterable[str]) -> tuple[dict[str, list[str]], dict[str, str]]:
    """The bag files and the locks, by their names without suffixes."""
    files, locks = defaultdict(list), {}
    for path in paths:
        name, suffix = posixpath.splitext(composed(path))
        if suffix.lower() in BAG_SUFFIXES:
            files[name].append(path)
        elif suffix.lower() == LOCK:
            locks[name.rpartition(".")[0] if name.lower().endswith(BAG_SUFFIXES) else name] = path
    return dict(files), locks


def _content_key(entry: Entry, method: int) -> str:
    """Not the table's hash, or one more row would count as overwriting every sample."""
    arrays = [each for each in (entry.features, entry.corners) if each is not None]
    hashed = [(a.dtype.name, a.shape, hashlib.sha256(a.tobytes()).hexdigest()) for a in arrays]
    return digest([method, hashed])[:32]


def _require_unchanged(path: Path, sha256: str) -> None:
    try:
        if file_digest(path) != sha256:
            raise BenchError("changed since the inventory. Run `dvc repro` again.")
    except OSError as error:
        raise BenchError(
            f"cannot be opened ({error.strerror}). Check the file and its rights."
        ) from None
