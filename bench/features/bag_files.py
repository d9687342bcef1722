"""One sample's feature file, as TRIDENT, CLAM, STAMP and people write it.

Nothing here runs pickled code, or reads any file but the one that was hashed.
"""

import math
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from bench.features.store import Entry
from bench.spec.errors import BenchError
from bench.spec.phrases import first_few

FEATURE_NAMES = ("features", "feats", "embeddings", "embedding")
COORDS = "coords"
_STAMP_1_STEP = 224
_CONTENTS = {
    ".npy": "a bare array of numbers",
    ".pt": "a bare array of numbers in a tensor, or a dict of tensors",
}


def read_bag(path: Path) -> Entry:
    try:
        return _READERS[path.suffix.lower()](path)
    except BenchError:
        raise
    # Each loader raises many kinds of error on a damaged file.
    except Exception as error:
        kind = _CONTENTS.get(path.suffix.lower(), f"a {path.suffix} file")
        raise BenchError(
            f"cannot be read as {kind} ({type(error).__name__}). Save it again."
        ) from None


def checked_entry(
    values: np.ndarray,
    coords: np.ndarray | None = None,
    side: float | None = None,
    in_microns: bool = False,
) -> Entry:
    """`[tiles, width]`, in the source's own float type."""
    if values.dtype.kind not in "fiub":
        raise BenchError(f"holds values of type {values.dtype}. Save real numbers.")
    if values.ndim and not len(values):
        raise BenchError(
            f"is empty, with shape {values.shape}: the tool found no tissue. "
            "Segment the slide again, or remove the sample's row."
        )
    if values.ndim not in (1, 2) or not values.size:
        raise BenchError(f"has shape {values.shape}. Save a vector, or a bag of tiles × features.")
    own_type = values.dtype.name in ("float16", "float32")
    bag = np.atleast_2d(values).astype(values.dtype.name if own_type else "float64", copy=False)
    if broken := np.flatnonzero(~np.isfinite(bag).all(1)).tolist():
        raise BenchError(
            f"features are not finite (NaN or infinity), first in row {broken[0]} of the array. "
            "Extract them again; float16 overflows easily."
        )
    # A slide's one vector comes with the coordinates of all the tiles behind it.
    if coords is None or (len(bag) == 1 and coords.shape != (1, 2)):
        return Entry(bag)
    if coords.shape != (len(bag), 2):
        raise BenchError(
            f"has {len(bag):,} tiles, and coordinates of shape {coords.shape}. "
            "Save one x and y for each tile; the file may be unfinished."
        )
    corners = np.rint(coords.astype(np.float64))
    if not (np.abs(corners) < 2**31).all():
        raise BenchError("has coordinates that are missing or out of range. Extract it again.")
    return Entry(bag, corners.astype(np.int64), side=side, in_microns=in_microns)


def _read_npy(path: Path) -> Entry:
    return checked_entry(np.load(path, allow_pickle=False))


def _read_pt(path: Path) -> Entry:
    import torch

    content = torch.load(path, map_location="cpu", weights_only=True)
    if not isinstance(content, dict):
        return checked_entry(_array(content))
    # Notes such as the slide's name are passed over.
    parts = {str(name): v for name, v in content.items() if not isinstance(v, str | int | float)}
    if not torch.is_tensor(parts[name := _only_or_named(parts)]):
        raise BenchError(f"its `{name}` is no tensor. Save it as one.")
    return _named_entry(parts)


def _read_safetensors(path: Path) -> Entry:
    from safetensors.torch import load  # NumPy has no bfloat16

    return _named_entry(load(path.read_bytes()))


def _named_entry(tensors: dict[str, Any]) -> Entry:
    coords = _array(tensors[COORDS]) if COORDS in tensors else None
    return checked_entry(_array(tensors[_only_or_named(tensors)]), coords)


def _only_or_named(names: Collection[str]) -> str:
    others = [name for name in names if name != COORDS]
    return others[0] if len(others) == 1 else _feature_name(names)


def _read_h5(path: Path) -> Entry:
    import h5py

    # Many cluster file systems have no locks.
    with h5py.File(path, "r", locking=False) as file:
        names = list(file)
        name = _feature_name(names)
        values = np.asarray(_own_dataset(file, name)[()])
        if COORDS not in names:
            return checked_entry(values)
        dataset = _own_dataset(file, COORDS)
        coords, told = np.asarray(dataset[()]), {**file.attrs, **dataset.attrs}
    unit = told.get("unit", "um" if "tile_size_um" in told else None)
    if unit in ("um", b"um"):
        return checked_entry(values, coords, _side(told, "tile_size_um", "tile_size"), True)
    if name == "feats":
        # STAMP 1 counted in pixels of a resized slide, 224 to a tile, and did not say so.
        unknown = unit is not None or _STAMP_1_STEP in np.diff(np.unique(coords))
        return checked_entry(values, None if unknown else coords, in_microns=True)
    # CLAM's `patch_size` is in pixels of its `patch_level`.
    at_level_0 = ["patch_size"] if told.get("patch_level") == 0 else []
    return checked_entry(values, coords, _side(told, "patch_size_level0", *at_level_0))


def _own_dataset(file: Any, name: str) -> Any:
    import h5py

    linked = not isinstance(file.get(name, getlink=True), h5py.HardLink)
    if linked or (dataset := file[name]).is_virtual or dataset.external:
        raise BenchError(f"`{name}` is a link to data elsewhere. Save the values in this file.")
    # HDF5 gives zeros for whatever was never written.
    if dataset.chunks:
        along = zip(dataset.shape, dataset.chunks, strict=True)
        written = dataset.id.get_num_chunks() >= math.prod(math.ceil(n / c) for n, c in along)
    else:
        written = dataset.id.get_storage_size() or not dataset.size
    if not written:
        raise BenchError(f"is unfinished: `{name}` was not written in full. Extract it again.")
    return dataset


def _feature_name(names: Collection[str]) -> str:
    found = [name for name in FEATURE_NAMES if name in names]
    if len(found) > 1:
        raise BenchError(f"holds both `{found[0]}` and `{found[1]}`. Keep one.")
    if list(names) == [COORDS]:
        raise BenchError("holds only `coords`. Name the folder of features, not that of patches.")
    if not found:
        held = first_few(sorted(names)) or "nothing"
        raise BenchError(f"holds {held}, and no `features` or `feats`. Save them under that name.")
    return found[0]


def _side(attributes: dict[str, Any], *names: str) -> float | None:
    sides = (attributes.get(name) for name in names)
    return next((float(s) for s in sides if isinstance(s, np.number) and 0 < s < math.inf), None)


def _array(tensor: Any) -> np.ndarray:
    import torch

    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).detach().numpy()


_READERS = {
    ".npy": _read_npy,
    ".pt": _read_pt,
    ".h5": _read_h5,
    ".hdf5": _read_h5,
    ".safetensors": _read_safetensors,
}
