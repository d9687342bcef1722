import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from safetensors.numpy import load_file

from bench.features import store as store_module
from bench.features.shards import write_shard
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


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "float64"])
def test_the_library_and_many_threads_read_what_was_written(tmp_path, dtype):
    bags = {f"k{n}": (np.arange(3 * n + 3).reshape(-1, 3) + n).astype(dtype) for n in range(30)}
    store = FeatureStore(tmp_path)
    writer = store.writer({})
    for key, bag in bags.items():
        writer.add(key, Entry(bag, np.ones((len(bag), 2)), side=0.5, in_microns=True))
    writer.finish({key: key for key in bags})
    [shard] = tmp_path.glob("*.safetensors")
    stored, by_library, order = store.bags(list(bags)), load_file(shard), [*range(30)] * 20
    with ThreadPoolExecutor(4) as pool:
        for at, bag in zip(order, pool.map(stored.__getitem__, order), strict=True):
            np.testing.assert_array_equal(bag, bags[f"k{at}"], strict=True)
            np.testing.assert_array_equal(bag, by_library[f"k{at}"], strict=True)
    assert store.places("k3")[1:] == (0.5, True)
    shard.write_bytes(shard.read_bytes()[:100])
    with pytest.raises(BenchError, match="damaged"):
        list(stored)


def test_merging_frees_the_parts_as_it_goes_and_survives_a_kill(tmp_path, monkeypatch):
    monkeypatch.setattr(store_module, "PART_BYTES", 10_000)
    monkeypatch.setattr(store_module, "SHARD_BYTES", 40_000)
    keys = {f"s{n:03}": f"k{n * 37 % 100}" for n in range(100)}
    sizes = []

    def run(folder, kill_at=None):
        def watched(folder, kind, tensors):
            path = write_shard(folder, kind, tensors)
            sizes.append(sum(file.stat().st_size for file in folder.iterdir()))
            if len(list(folder.glob("shard-*"))) == kill_at:
                raise KeyboardInterrupt
            return path

        monkeypatch.setattr(store_module, "write_shard", watched)
        writer = FeatureStore(folder).writer({})
        for n, key in enumerate(keys.values()):
            if key not in writer:
                writer.add(key, Entry(np.full((1, 1000), n, np.float32)))
        writer.finish(keys)
        return contents(folder)

    straight = run(tmp_path / "straight")
    assert max(sizes) < 1.2 * 400_000
    for shards in (4, 10):
        with pytest.raises(KeyboardInterrupt):
            run(tmp_path / f"killed {shards}", kill_at=shards)
        assert run(tmp_path / f"killed {shards}") == straight


GROWTH = """
import pathlib, re, sys
import numpy as np
from bench.features import store

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])

def fill(folder, count):
    keys, features = {str(n): str(n) for n in range(count)}, store.FeatureStore(folder)
    writer = features.writer({})
    for key in keys:
        writer.add(key, store.Entry(np.full((256, 1024), int(key), np.float32)))
    writer.finish(keys)
    assert [bag.mean() for bag in features.bags(list(keys))] == list(range(count))
    return peak()

store.PART_BYTES, folder = 4 << 20, pathlib.Path(sys.argv[1])
before = fill(folder / "few", 8)
print((fill(folder / "many", 128) - before) // 1024)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_memory_does_not_grow_with_the_store(tmp_path):
    megabytes = subprocess.check_output([sys.executable, "-c", GROWTH, tmp_path])
    for shard in tmp_path.glob("*/shard-*"):
        shard.unlink()
    assert int(megabytes) < 128 / 4
