"""`{features: FOLDER}`: one `<sample>.npy` or `<sample>.pt` for each sample, a vector or a bag."""

import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

from bench.compute.files import digest, file_digest
from bench.compute.progress import track
from bench.features.formats import SUFFIXES
from bench.features.store import Entry, FeatureStore
from bench.spec.errors import BenchError
from bench.stats.arrays import Floats


def update_imported(
    store: FeatureStore, samples: pl.DataFrame, folder: Path, hashes: dict[str, str], method: int
) -> None:
    """`hashes` has the SHA-256 of each file in `folder`. Only scored samples must have a file."""
    writer = store.writer({"precision": "as imported", "method": method})
    # macOS decomposes the accents in file names.
    files = {unicodedata.normalize("NFC", name): name for name in hashes}
    keys, sources, problems = {}, {}, []
    rows = samples.select("sample", "status").rows()
    for sample, status in track(rows, len(rows), "Importing features"):
        names = (unicodedata.normalize("NFC", sample) + suffix for suffix in SUFFIXES)
        found = [files[name] for name in names if name in files]
        if len(found) > 1:
            problems.append(f"{folder}: {' and '.join(found)} are both there. Remove one.")
        elif not found and status == "hard":
            problems.append(
                f'{folder}: sample "{sample}" has no {sample}.npy or {sample}.pt. '
                "Add the file, or remove the sample's row."
            )
        elif found:
            path, key = folder / found[0], digest([method, hashes[found[0]]])[:32]
            try:
                if key not in writer:
                    writer.add(key, Entry(read_bag(path, hashes[found[0]])))
                keys[sample], sources[sample] = key, path
            except BenchError as error:
                problems.append(f'{path} (sample "{sample}"): {error}')
    widths = {sample: width for sample, (_, width) in writer.shapes(keys).items()}
    for usual, _ in Counter(widths.values()).most_common(1):
        problems += [
            f"{sources[sample]}: its vectors have {width} values, and most have {usual}. "
            "Extract every sample with one encoder."
            for sample, width in widths.items()
            if width != usual
        ]
    if problems:
        raise BenchError.listing(problems)
    if any(keys.get(sample, key) != key for sample, key in store.keys().items()):
        store.count_overwrite()
    writer.finish(keys)


def read_bag(path: Path, sha256: str) -> Floats:
    """`[tiles, width]`, in the file's own float type. It never runs pickled code."""
    try:
        values = np.load(path, allow_pickle=False) if path.suffix == ".npy" else _load_tensor(path)
        if values.dtype.kind not in "fiub":
            raise TypeError(values.dtype)
    # Both loaders raise many kinds of error on a damaged file.
    except Exception as error:
        raise BenchError(
            f"cannot be read as a bare array of numbers ({type(error).__name__}). Save it again."
        ) from None
    if file_digest(path) != sha256:
        raise BenchError("changed since the inventory. Run `dvc repro` again.")
    if values.ndim not in (1, 2) or not values.size:
        raise BenchError(f"has shape {values.shape}. Save a vector, or a bag of tiles × features.")
    bag = np.atleast_2d(values).astype(values.dtype.name if values.dtype.kind == "f" else "float64")
    if broken := np.flatnonzero(~np.isfinite(bag).all(1)).tolist():
        raise BenchError(
            f"features are not finite (NaN or infinity), first in row {broken[0]} of the array. "
            "Extract them again; float16 overflows easily."
        )
    return bag


def _load_tensor(path: Path) -> np.ndarray:
    import torch

    tensor = torch.load(path, map_location="cpu", weights_only=True).detach()
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()
