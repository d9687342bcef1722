import numpy as np
import polars as pl
import pytest
import torch

from bench.compute.files import file_digest
from bench.features import store as store_module
from bench.features.imported import update_imported
from bench.features.store import Entry, FeatureStore
from bench.spec.errors import BenchError

BAGS = {f"k{n}": np.full((n + 1, 3), n, np.float32) for n in range(6)}
KEYS = {f"sample {key}": key for key in BAGS}


def fill(folder, stop_after=None):
    writer, added = FeatureStore(folder).writer({}), []
    for key in [key for key in BAGS if key not in writer][:stop_after]:
        writer.add(key, Entry(BAGS[key], np.zeros((len(BAGS[key]), 2)), little_tissue=key == "k2"))
        added.append(key)
    if stop_after is None:
        writer.finish(KEYS)
    return added


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_a_killed_run_resumes_and_ends_in_the_same_bytes(tmp_path, monkeypatch):
    fill(tmp_path / "straight")
    monkeypatch.setattr(store_module, "SECONDS_BETWEEN_PARTS", -1)
    fill(tmp_path / "killed", stop_after=4)
    (tmp_path / "killed" / "part-1.safetensors.7.unfinished").write_text("half a file")
    assert fill(tmp_path / "killed") == ["k4", "k5"]
    assert contents(tmp_path / "killed") == contents(tmp_path / "straight")
    assert fill(tmp_path / "killed") == []
    assert contents(tmp_path / "killed") == contents(tmp_path / "straight")


def test_only_a_damaged_shard_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr(store_module, "SHARD_BYTES", 100)
    fill(tmp_path)
    shard = min(tmp_path.glob("shard-*"))
    shard.write_bytes(shard.read_bytes()[:-1] + b"\x7f")
    assert 0 < len(fill(tmp_path)) < len(BAGS)
    store, samples = FeatureStore(tmp_path), list(KEYS)[::-1]
    for sample, bag in zip(samples, store.bags(samples), strict=True):
        assert np.array_equal(bag, BAGS[KEYS[sample]])
    assert store.index(samples).filter("little_tissue")["sample"].to_list() == ["sample k2"]


def import_folder(folder, samples):
    hashes = {file.name: file_digest(file) for file in folder.glob("*.*")}
    store = FeatureStore(folder / "store")
    update_imported(store, pl.DataFrame({"sample": samples, "status": "hard"}), folder, hashes, 1)
    return store.bags(samples)


def test_vectors_and_bags_are_imported_under_ids_with_dots(tmp_path):
    np.save(tmp_path / "TCGA.1.a.npy", np.array([1, 2]))
    np.save(tmp_path / "TCGA.1.b.npy", np.array([[1, 2], [3, 4]], ">f4").T)
    torch.save(torch.tensor([[5, 6]]).bfloat16(), tmp_path / "007.pt")
    bags = import_folder(tmp_path, ["TCGA.1.a", "TCGA.1.b", "007"])
    assert [bag.tolist() for bag in bags] == [[[1, 2]], [[1, 3], [2, 4]], [[5, 6]]]


def test_every_bad_feature_file_is_named_at_once(tmp_path):
    good = {name: np.ones(4) * n for n, name in enumerate(["good", "also good", "twice"])}
    bad = {"nan": [[1] * 4, [np.nan] * 4], "narrow": [1], "cube": np.ones((2, 2, 4)), "empty": []}
    for name, values in (good | bad | {"pickled": np.array([{}])}).items():
        np.save(tmp_path / f"{name}.npy", values)
    torch.save(torch.ones(4), tmp_path / "twice.pt")
    torch.save({"features": torch.ones(4)}, tmp_path / "mapping.pt")
    with pytest.raises(BenchError, match="8 problems") as caught:
        import_folder(tmp_path, [*good, *bad, "pickled", "mapping", "absent"])
    for name in [*bad, "twice", "pickled", "mapping", "absent"]:
        assert f"{name}." in str(caught.value)
    assert "not finite (NaN or infinity), first in row 1" in str(caught.value)
