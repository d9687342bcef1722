"""One feature set on disk: bags by content key, in a few safetensors shards.

A file is named after its own hash and appears whole or not at all. While work goes on, small
`part-` files keep it safe; `finish` merges them into `shard-` files and writes the index.
"""

import math
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bench.compute.files import UNFINISHED, digest, read_json, write_json
from bench.compute.frames import read_frame, write_frame
from bench.compute.progress import say
from bench.features.bags import Bags
from bench.features.shards import Stored, contents, is_intact, write_shard
from bench.spec.errors import BenchError
from bench.spec.phrases import first_few
from bench.stats.arrays import Floats, Integers

SHARD_BYTES = 256 << 20
PART_BYTES = 64 << 20
SECONDS_BETWEEN_PARTS = 5


class Entry(NamedTuple):
    features: Floats  # [tiles, width]
    corners: Integers | None = None  # [tiles, 2]
    little_tissue: bool = False
    side: float | None = None  # of a tile, in the unit of the corners
    in_microns: bool = False  # otherwise, the corners are pixels of the full-size image


class Places(NamedTuple):
    """Where a bag's tiles lie, as in Entry."""

    corners: Integers
    side: float | None
    in_microns: bool


class FeatureStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._index, self._record = folder / "index.parquet", folder / "record.json"
        self._overwrites, self._table = folder / "overwrites.json", folder / "table.json"

    def record(self) -> dict[str, Any]:
        """How the features were made; empty for a new set."""
        return read_json(self._record) if self._record.exists() else {}

    def fingerprint(self) -> str:
        """Changes when any sample's features do."""
        return digest([self.record(), read_frame(self._index).select("sample", "key").rows()])

    def index(self, samples: Sequence[str]) -> pl.DataFrame:
        wanted = pl.DataFrame({"sample": samples})
        index = wanted.join(read_frame(self._index), "sample", "left", maintain_order="left")
        if absent := index.filter(pl.col("key").is_null())["sample"].to_list():
            raise BenchError(
                f"{self._folder}: no features for {first_few(absent)}. Add them; run `dvc repro`."
            )
        return index

    def bags(self, samples: Sequence[str]) -> Bags:
        return _StoredBags(self._folder, self.index(samples).select("shard", "key").rows())

    def corners(self, samples: Sequence[str]) -> list[Integers]:
        places = self.index(samples).select("shard", pl.col("key") + ".corners")
        return [each.astype(np.int64) for each in _StoredBags(self._folder, places.rows())]

    def places(self, sample: str) -> Places | None:
        """None for imported features that came without coordinates."""
        shard, key = self.index([sample]).select("shard", "key").row(0)
        stored = contents(self._folder / shard)
        if f"{key}.corners" not in stored:
            return None
        side = float(stored[f"{key}.side"].read()[0]) if f"{key}.side" in stored else None
        corners = stored[f"{key}.corners"].read().astype(np.int64)
        return Places(corners, side, f"{key}.in_microns" in stored)

    def keys(self) -> dict[str, str]:
        """By sample; empty for a new set."""
        return dict(read_frame(self._index)["sample", "key"].rows()) if self._index.exists() else {}

    def overwrites(self) -> int:
        """How often the imported files or the weights behind finished features have changed."""
        return len(self._overwritten())

    def count_overwrite(self) -> None:
        """Notes what is replaced, so that a run that is killed and resumed counts it once."""
        earlier, current = self._overwritten(), digest(self.keys())
        if earlier[-1:] != [current]:
            write_json(self._overwrites, [*earlier, current])

    def _overwritten(self) -> list[str]:
        return read_json(self._overwrites) if self._overwrites.exists() else []

    def table_keys(self, table: str) -> dict[str, str]:
        """The keys noted for a table of features, so that an unchanged one need not be here."""
        return read_json(self._table).get(table, {}) if self._table.exists() else {}

    def note_table_keys(self, table: str, keys: dict[str, str]) -> None:
        write_json(self._table, {table: keys})

    def forget_samples(self) -> None:
        self._index.unlink(missing_ok=True)
        self._overwrites.unlink(missing_ok=True)

    def is_intact(self) -> bool:
        shards = set(read_frame(self._index)["shard"])
        return all(is_intact(self._folder / name) for name in shards)

    def held(self) -> set[str]:
        """The keys of all the bags here, indexed or not. Only a writer checks their bytes."""
        names: set[str] = set()
        for file in self._folder.glob("*.safetensors"):
            with suppress(BenchError):
                names |= contents(file).keys()
        return names

    def move_parts_to(self, other: "FeatureStore") -> None:
        other._folder.mkdir(parents=True, exist_ok=True)
        for part in self._folder.glob("part-*.safetensors"):
            shutil.move(part, other._folder / part.name)

    def delete(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def writer(self, record: dict[str, Any]) -> "StoreWriter":
        # First, so that a resumed run keeps the precision that this one began with.
        write_json(self._record, record)
        return StoreWriter(self._folder, self._index)


class StoreWriter:
    def __init__(self, folder: Path, index: Path) -> None:
        self._folder, self._index = folder, index
        self._saved: dict[str, Stored] = {}
        self._unsaved: dict[str, np.ndarray] = {}
        self._unsaved_bytes = 0
        self._saved_at = time.monotonic()
        for stray in folder.glob(f"*{UNFINISHED}"):
            stray.unlink()
        for file in sorted(folder.glob("*.safetensors")):  # shards sort after parts, and so win
            if is_intact(file):
                self._saved |= contents(file)
            else:
                say(f"{file} is damaged. Its features will be made again.")
                file.unlink()

    def __contains__(self, key: str) -> bool:
        return key in self._saved or key in self._unsaved

    def add(self, key: str, entry: Entry) -> None:
        self._hold(key, np.ascontiguousarray(entry.features))
        if entry.corners is not None:
            self._hold(f"{key}.corners", np.ascontiguousarray(entry.corners, np.int32))
        if entry.side is not None:
            self._hold(f"{key}.side", np.array([entry.side], np.float64))
        for flag in ("little_tissue", "in_microns"):
            if getattr(entry, flag):
                self._hold(f"{key}.{flag}", np.ones(1, np.uint8))
        overdue = time.monotonic() - self._saved_at > SECONDS_BETWEEN_PARTS
        if overdue or self._unsaved_bytes > PART_BYTES:
            self.save()

    def save(self) -> None:
        if self._unsaved:
            self._saved |= contents(write_shard(self._folder, "part", self._unsaved))
        self._unsaved, self._unsaved_bytes, self._saved_at = {}, 0, time.monotonic()

    def shapes(self, keys: dict[str, str]) -> dict[str, list[int]]:
        """`[tiles, width]` for each sample, given its key."""
        self.save()
        shapes = {sample: self._saved[key].shape for sample, key in keys.items()}
        return {sample: [tiles, math.prod(rest)] for sample, (tiles, *rest) in shapes.items()}

    def finish(self, keys: dict[str, str]) -> None:
        """Indexes each sample under its key. Bags that no sample uses now stay, for later.

        Give `keys` in about the order in which they were added, and merging needs little more disk.
        """
        shapes = self.shapes(keys)
        self._merge_parts(list(dict.fromkeys(keys.values())))
        rows = [
            (s, key, self._saved[key].file.name, *shapes[s], f"{key}.little_tissue" in self)
            for s, key in sorted(keys.items())
        ]
        columns = ["sample", "key", "shard", "tiles", "width", "little_tissue"]
        write_frame(self._index, pl.DataFrame(rows, schema=columns, orient="row"))

    def _merge_parts(self, order: list[str]) -> None:
        """The bytes follow from `order`, and not from when the parts were saved."""
        parts = set(self._folder.glob("part-*.safetensors"))
        bags: dict[str, dict[str, Stored]] = defaultdict(dict)
        for name, stored in self._saved.items():
            if stored.file in parts:
                bags[name.partition(".")[0]][name] = stored
        left = Counter(stored.file for bag in bags.values() for stored in bag.values())
        # Unused bags go first, or each would keep its part on disk until the end.
        queue = sorted(bags.keys() - set(order)) + [key for key in order if key in bags]
        shard: dict[str, Stored] = {}
        size = 0
        for key in queue:
            shard |= bags[key]
            size += sum(stored.nbytes for stored in bags[key].values())
            if size > SHARD_BYTES or key == queue[-1]:
                self._saved |= contents(write_shard(self._folder, "shard", shard))
                left.subtract(stored.file for stored in shard.values())
                for part in [part for part in parts if not left[part]]:
                    parts.remove(part)
                    part.unlink()
                shard, size = {}, 0
        for part in parts:  # from a merge that was killed after its last shard
            part.unlink()

    def _hold(self, name: str, tensor: np.ndarray) -> None:
        self._unsaved[name] = tensor
        self._unsaved_bytes += tensor.nbytes


class _StoredBags(Sequence[Floats]):
    def __init__(self, folder: Path, places: list[tuple[str, str]]) -> None:
        shards = {shard: contents(folder / shard) for shard in dict(places)}
        self._bags = [shards[shard][key] for shard, key in places]

    def __len__(self) -> int:
        return len(self._bags)

    def __getitem__(self, at: int) -> Floats:  # type: ignore[override]
        return self._bags[at].read()
