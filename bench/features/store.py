"""One feature set on disk: bags by content key, in a few safetensors shards.

A file is named after its own hash and appears whole or not at all. While work goes on, small
`part-` files keep it safe; `finish` merges them into `shard-` files and writes the index.
"""

import hashlib
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from safetensors import safe_open
from safetensors.numpy import save

from bench.compute.files import digest, file_digest, read_json, write_bytes, write_json
from bench.compute.frames import read_frame, write_frame
from bench.compute.progress import say
from bench.features.bags import Bags
from bench.spec.errors import BenchError
from bench.spec.text import first_few
from bench.stats.arrays import Floats, Integers

SHARD_BYTES = 256 << 20
SECONDS_BETWEEN_PARTS = 5
_NAME_DIGITS = 20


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
        self._overwrites = folder / "overwrites.json"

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
        file = safe_open(self._folder / shard, "numpy")
        names = set(file.keys())
        if f"{key}.corners" not in names:
            return None
        side = float(file.get_tensor(f"{key}.side")[0]) if f"{key}.side" in names else None
        corners = file.get_tensor(f"{key}.corners").astype(np.int64)
        return Places(corners, side, f"{key}.in_microns" in names)

    def keys(self) -> dict[str, str]:
        """By sample; empty for a new set."""
        return dict(read_frame(self._index)["sample", "key"].rows()) if self._index.exists() else {}

    def overwrites(self) -> int:
        """How often the imported files or the weights behind finished features have changed."""
        return read_json(self._overwrites) if self._overwrites.exists() else 0

    def count_overwrite(self) -> None:
        write_json(self._overwrites, self.overwrites() + 1)

    def forget_samples(self) -> None:
        self._index.unlink(missing_ok=True)
        self._overwrites.unlink(missing_ok=True)

    def is_intact(self) -> bool:
        return all(_intact(self._folder / name) for name in set(read_frame(self._index)["shard"]))

    def writer(self, record: dict[str, Any]) -> "StoreWriter":
        # First, so that a resumed run keeps the precision that this one began with.
        write_json(self._record, record)
        return StoreWriter(self._folder, self._index)


class StoreWriter:
    def __init__(self, folder: Path, index: Path) -> None:
        self._folder, self._index = folder, index
        self._homes: dict[str, Path] = {}
        self._unsaved: dict[str, np.ndarray] = {}
        self._unsaved_bytes = 0
        self._saved_at = time.monotonic()
        for stray in folder.glob("*.unfinished"):
            stray.unlink()
        for file in sorted(folder.glob("*.safetensors")):  # shards sort after parts, and so win
            if _intact(file):
                self._homes |= dict.fromkeys(safe_open(file, "numpy").keys(), file)
            else:
                say(f"{file} is damaged. Its features will be made again.")
                file.unlink()

    def __contains__(self, key: str) -> bool:
        return key in self._homes or key in self._unsaved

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
        if overdue or self._unsaved_bytes > SHARD_BYTES:
            self.save()

    def save(self, kind: str = "part") -> None:
        if self._unsaved:
            content = save(self._unsaved)
            name = f"{kind}-{hashlib.sha256(content).hexdigest()[:_NAME_DIGITS]}.safetensors"
            write_bytes(self._folder / name, content)
            self._homes |= dict.fromkeys(self._unsaved, self._folder / name)
        self._unsaved, self._unsaved_bytes, self._saved_at = {}, 0, time.monotonic()

    def shapes(self, keys: dict[str, str]) -> dict[str, list[int]]:
        """`[tiles, width]` for each sample, given its key."""
        self.save()
        files = {home: safe_open(home, "numpy") for home in set(self._homes.values())}
        return {s: files[self._homes[key]].get_slice(key).get_shape() for s, key in keys.items()}

    def finish(self, keys: dict[str, str]) -> None:
        """Indexes each sample under its key. Bags that no sample uses now stay, for later."""
        shapes = self.shapes(keys)
        self._merge_parts()
        rows = [
            (sample, key, self._homes[key].name, *shapes[sample], f"{key}.little_tissue" in self)
            for sample, key in sorted(keys.items())
        ]
        columns = ["sample", "key", "shard", "tiles", "width", "little_tissue"]
        write_frame(self._index, pl.DataFrame(rows, schema=columns, orient="row"))

    def _merge_parts(self) -> None:
        """In the order of the keys, so the bytes do not depend on when the parts were saved."""
        parts = {part: safe_open(part, "numpy") for part in self._folder.glob("part-*.safetensors")}
        for name, home in sorted(self._homes.items()):
            if home in parts:
                if "." not in name and self._unsaved_bytes > SHARD_BYTES:
                    self.save("shard")
                self._hold(name, parts[home].get_tensor(name))
        self.save("shard")
        for part in list(parts):
            del parts[part]
            part.unlink()

    def _hold(self, name: str, tensor: np.ndarray) -> None:
        self._unsaved[name] = tensor
        self._unsaved_bytes += tensor.nbytes


def _intact(file: Path) -> bool:
    return file.stem.endswith(file_digest(file)[:_NAME_DIGITS])


class _StoredBags(Sequence[Floats]):
    def __init__(self, folder: Path, places: list[tuple[str, str]]) -> None:
        self._places = places
        self._shards = {shard: safe_open(folder / shard, "numpy") for shard in dict(places)}

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, at: int) -> Floats:  # type: ignore[override]
        shard, key = self._places[at]
        return self._shards[shard].get_tensor(key)
