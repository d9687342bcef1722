import os

import h5py
import numpy as np
import polars as pl
import pytest
import torch
from safetensors.torch import save_file

from bench.compute.files import file_digest
from bench.features import imported, table_file
from bench.features.store import FeatureStore
from bench.spec.errors import BenchError
from tests.support import feature_workspace

BAG = np.arange(12, dtype=np.float32).reshape(3, 4)
GRID = np.array([[0, 0], [512, 0], [512, 1024]])


def bring_in(source, samples, status="hard"):
    folder = source if source.is_dir() else source.parent
    files = [f for f in source.rglob("*.*") if "store" not in f.parts] or [source]
    hashes = {str(file.relative_to(folder)): file_digest(file) for file in files}
    store, rows = FeatureStore(folder / "store"), {"sample": samples, "status": status}
    imported.update_imported(store, pl.DataFrame(rows), source, hashes, 1)
    return store


def bags_in(source, samples):
    return [bag.tolist() for bag in bring_in(source, samples).bags(samples)]


def problems_in(source, samples, **options):
    with pytest.raises(BenchError) as caught:
        bring_in(source, samples, **options)
    return str(caught.value)


def write_h5(path, on_file=(), on_coords=(), **datasets):
    with h5py.File(path, "w") as file:
        file.update(datasets)
        file.attrs.update(on_file)
        if on_coords:
            file["coords"].attrs.update(on_coords)


def test_vectors_and_bags_are_imported_under_ids_with_dots(tmp_path):
    np.save(tmp_path / "TCGA.1.a.npy", np.array([1, 2]))
    np.save(tmp_path / "TCGA.1.b.npy", np.array([[1, 2], [3, 4]], ">f4").T)
    torch.save(torch.tensor([[5, 6]]).bfloat16(), tmp_path / "007.pt")
    bags = bags_in(tmp_path, ["TCGA.1.a", "TCGA.1.b", "007"])
    assert bags == [[[1, 2]], [[1, 3], [2, 4]], [[5, 6]]]


def test_each_tool_keeps_its_values_and_the_unit_of_its_coordinates(tmp_path):
    trident = {"patch_size": 256, "patch_size_level0": 512}
    write_h5(tmp_path / "trident.h5", on_coords=trident, features=BAG, coords=GRID)
    write_h5(tmp_path / "slide.h5", on_coords=trident, features=BAG[0], coords=GRID)
    level_1 = {"patch_size": 256, "patch_level": 1}
    write_h5(tmp_path / "clam.h5", on_coords=level_1, features=BAG, coords=GRID)
    stamp, half = {"unit": "um", "tile_size_um": 256.0}, BAG.astype(np.float16)
    write_h5(tmp_path / "stamp.h5", stamp, feats=half, coords=GRID - 0.25)
    write_h5(tmp_path / "stamp-1.h5", feats=half, coords=GRID // 512 * 224)
    tensors = {"features": torch.tensor(BAG).bfloat16(), "coords": torch.tensor(GRID)}
    save_file(tensors | {"label": torch.ones(1)}, tmp_path / "safe.safetensors")
    known = {"trident": (512, False), "clam": (None, False), "stamp": (256, True)}
    known["safe"] = (None, False)
    store = bring_in(tmp_path, [*known, "slide", "stamp-1"])
    for sample, unit in known.items():
        corners, *told = store.places(sample)
        assert (corners.tolist(), tuple(told)) == (GRID.tolist(), unit)
        assert store.bags([sample])[0].tolist() == BAG.tolist()
    assert store.bags(["stamp"])[0].dtype == np.float16
    assert store.bags(["slide"])[0].tolist() == BAG[:1].tolist()
    assert store.places("slide") is store.places("stamp-1") is None


class Pickled:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_every_bad_file_is_named_with_its_cause_and_the_rest_are_saved(tmp_path, monkeypatch):
    for n, name in enumerate(["good", "fine", "twice"]):
        write_h5(tmp_path / f"{name}.h5", features=BAG + n)
    np.save(tmp_path / "twice.npy", BAG)
    np.save(tmp_path / "nan.npy", [[1] * 4, [np.nan] * 4])
    np.save(tmp_path / "narrow.npy", [1])
    np.save(tmp_path / "cube.npy", np.ones((2, 2, 4)))
    np.save(tmp_path / "object.npy", np.array([Pickled(tmp_path / "ran")]))
    torch.save(Pickled(tmp_path / "ran"), tmp_path / "pickled.pt")
    torch.save({"a": torch.ones(4), "b": torch.ones(4)}, tmp_path / "mapping.pt")
    write_h5(tmp_path / "empty.h5", features=np.empty(0), coords=np.empty(0))
    write_h5(tmp_path / "locked.h5", features=BAG)
    (tmp_path / "locked.h5.lock").touch()
    (tmp_path / "begun.h5.lock").touch()
    (tmp_path / "cut.h5").write_bytes((tmp_path / "good.h5").read_bytes()[:900])
    write_h5(tmp_path / "patches.h5", coords=GRID)
    write_h5(tmp_path / "uneven.h5", features=BAG, coords=GRID[:2])
    link = h5py.ExternalLink(tmp_path / "good.h5", "features")
    write_h5(tmp_path / "link.h5", features=link)
    write_h5(tmp_path / "soft.h5", features=h5py.SoftLink("/other"), other=link)
    with h5py.File(tmp_path / "virtual.h5", "w") as file:
        layout = h5py.VirtualLayout(BAG.shape, BAG.dtype)
        layout[:] = h5py.VirtualSource(tmp_path / "good.h5", "features", BAG.shape)
        file.create_virtual_dataset("features", layout)
    with h5py.File(tmp_path / "raw.h5", "w") as file:
        file.create_dataset("features", (4,), "f4", external=[(tmp_path / "twice.npy", 0, 16)])
    with h5py.File(tmp_path / "holes.h5", "w") as file:
        file.create_dataset("features", (3, 4), "f4", chunks=(1, 4))[0] = 1
    causes = {
        "twice": "are both there",
        "nan": "not finite (NaN or infinity), first in row 1",
        "narrow": "have 1 values, and most have 4",
        "cube": "shape (2, 2, 4)",
        "empty": "found no tissue",
        "cut": "cannot be read",
        "patches": "only `coords`",
        "uneven": "3 tiles, and coordinates of shape (2, 2)",
        "absent": "has no absent.npy",
        "mapping": "holds a, b, and no `features`",
        **dict.fromkeys(["object", "pickled"], "bare array"),
        **dict.fromkeys(["locked", "begun", "holes"], "unfinished"),
        **dict.fromkeys(["link", "soft", "virtual", "raw"], "link to data elsewhere"),
    }
    head, *lines = problems_in(tmp_path, [*causes, "good", "fine"]).splitlines()
    assert head == f"{len(causes)} problems:"
    for sample, cause in causes.items():
        assert any(f'sample "{sample}"' in line and cause in line for line in lines), sample
    assert not (tmp_path / "ran").exists()
    monkeypatch.delattr(imported, "read_bag")
    assert bags_in(tmp_path, ["good", "fine"]) == [BAG.tolist(), (BAG + 1).tolist()]


def test_a_slides_path_finds_its_file_unless_another_sample_could_own_it(tmp_path):
    (tmp_path / "y").mkdir()
    for n, name in enumerate(["a.1", "b", "y/b", "y/c"]):
        np.save(tmp_path / f"{name}.npy", [n])
    assert bags_in(tmp_path, ["slides/a.1.svs", "b", "y/b.SVS"]) == [[[0]], [[1]], [[2]]]
    refused = problems_in(tmp_path, ["x/b.svs", "z/b.svs"], status=["hard", "excluded"])
    assert 'sample "x/b.svs" cannot take the features named "b"' in refused and "z/b" in refused
    assert "has no a.1.2.npy" in problems_in(tmp_path, ["a.1.2"])
    assert "There is y/c.npy" in problems_in(tmp_path, ["c"])
    assert "y/b.npy and b.npy are both there" in problems_in(tmp_path, ["y/b.svs"])


IDS = ["007", "1e5", "NA"]
TILES = {"sample": ["007", "NA", "1e5", "007", "NA"], "x": [0, 0, 0, 9, 9], "y": [1, 2, 3, 4, 5]}
ROWS = np.arange(60, dtype=np.float32).reshape(5, 12)
BAGS = [ROWS[at].tolist() for at in ([0, 3], [2], [1, 4])]
WIDE = {f"f{n}": ROWS[:, n] for n in sorted(range(12), key=str)}
CORNERS = [[[0, 1], [9, 4]], [[0, 3]], [[0, 2], [9, 5]]]


@pytest.mark.parametrize(
    "columns",
    [
        TILES | {"features": ROWS.tolist(), "label": [0, 1, 2, 0, 1]},
        TILES | {"vector": ROWS},
        TILES | WIDE | {"note": "text", "__index_level_0__": range(5)},
        {"slide_id": IDS, "case_id": "p", "features": BAGS, "coords": CORNERS},
    ],
    ids=["list", "array", "wide", "nested"],
)
@pytest.mark.parametrize("batch", [1, 1 << 20])
def test_a_table_of_tiles_gives_bags_with_their_corners(tmp_path, monkeypatch, columns, batch):
    monkeypatch.setattr(table_file, "BATCH_BYTES", batch)
    pl.DataFrame(columns).write_parquet(tmp_path / "all [1].parquet", row_group_size=2)
    assert bags_in(tmp_path / "all [1].parquet", IDS) == BAGS
    assert [each.tolist() for each in bring_in(tmp_path, IDS).corners(IDS)] == CORNERS


@pytest.mark.parametrize(
    ("columns", "named"),
    [
        ({"f0": 0.5, "f1": 0.5, "label": 1}, '"label" cannot be taken'),
        ({"f0": 0.5, "f1": 0.5, "y": 1.0}, '"y" cannot be taken'),
        ({"f0": 0.5, "f1": 0.5, "ki67": 1.0}, '"ki67" cannot be taken'),
        ({"0": 0.5, "1": 0.5, "2": 1}, '"2" cannot be taken'),
        ({"f0": 0.5, "f1": "0.5"}, '"f1" cannot be taken'),
        ({"area": 0.5, "age": 60}, '"area", "age" may or may not'),
        ({"label_0": 0.0, "label_1": 1.0}, "looks like a label"),
        ({"a": [[1.0]] * 3, "b": [[1.0]] * 3}, '"a", "b" could hold the features'),
        ({"features": [[1.0], None, [1.0]]}, '"1e5"): has no values'),
        ({"features": [[1.0], [None], [1.0]]}, '"1e5"): features are not finite'),
        ({"features": [[1.0], [], [1.0]]}, '"1e5"): is empty'),
        ({"features": [[[1.0]], [], [[1.0]]]}, '"1e5"): is empty'),
        ({"features": [[1.0], [1.0, 2.0], [1.0]]}, '"1e5"): its vectors have 2 values'),
        ({"sample": [*IDS, "NA"], "f0": 0.5}, "most ids have one row, and NA several"),
        ({"sample": [*IDS, "NA"], "f0": 0.5, "x": 0, "y": 0}, '"NA"): has two tiles'),
        ({"sample": [7, 8, 9], "f0": 0.5}, '"007" has no row; the ids are like 7, 8'),
        ({"sample": [*IDS, None], "f0": 0.5}, "first in row 4"),
    ],
)
def test_a_doubtful_table_is_refused_by_name(tmp_path, columns, named):
    pl.DataFrame({"sample": IDS} | columns).write_parquet(tmp_path / "all.parquet")
    assert named in problems_in(tmp_path, IDS)


def test_a_folder_must_leave_no_doubt_about_its_source(tmp_path):
    table = pl.DataFrame({"sample": ["a"], "f0": 1.0})
    table.write_parquet(tmp_path / "one.parquet")
    (tmp_path / "two.parquet").write_text("not a table")
    assert "one.parquet, two.parquet" in problems_in(tmp_path, ["a"])
    assert "cannot be read as a Parquet file" in problems_in(tmp_path / "two.parquet", ["a"])
    np.save(tmp_path / "a.npy", [2])
    assert "one.parquet and the samples' own files" in problems_in(tmp_path, ["a"])
    table.rename({"f0": "label"}).write_parquet(tmp_path / "one.parquet")
    assert bags_in(tmp_path, ["a"]) == [[[2]]]


def test_a_table_may_grow_or_be_absent_without_counting_as_overwritten(tmp_path):
    file, table = tmp_path / "all.parquet", pl.DataFrame({"sample": IDS, "f0": [1.0, 2.0, 3.0]})
    table[:2].write_parquet(file)
    bring_in(file, IDS[:2])
    table.write_parquet(file)
    store, hashes = bring_in(file, IDS), {file.name: file_digest(file)}
    file.unlink()
    imported.update_imported(
        store, pl.DataFrame({"sample": IDS, "status": "hard"}), file, hashes, 1
    )
    assert store.overwrites() == 0
    table.with_columns(pl.col("f0").reverse()).write_parquet(file)
    assert bring_in(file, IDS).overwrites() == 1


def test_the_commands_list_failures_and_read_a_table(tmp_path):
    shell = feature_workspace(tmp_path)
    vectors = {file.stem: np.load(file) for file in sorted((tmp_path / "strong").iterdir())}
    (tmp_path / "strong/s.01.npy.lock").touch()
    (tmp_path / "strong/s.02.npy").unlink()
    (tmp_path / "strong/s.02.npy").symlink_to("gone")
    error = shell.bench("submit", shell.candidate("files"), status=1).stderr
    assert "s.01.npy.lock" in error and '"s.02"): cannot be opened' in error
    assert list(tmp_path.glob("store/features/*/part-*"))

    table = pl.DataFrame({"sample": list(vectors), "features": np.stack([*vectors.values()])})
    table.write_parquet(tmp_path / "all.parquet")
    shell.bench("submit", shell.candidate("table", features="all.parquet"))
    [folder] = [index.parent for index in tmp_path.glob("store/features/*/index.parquet")]
    assert np.array_equal(np.vstack([*FeatureStore(folder).bags(list(vectors))]), table["features"])
    table.reverse().write_parquet(tmp_path / "all.parquet")
    assert "out of date" in shell.bench("leaderboard").stdout
