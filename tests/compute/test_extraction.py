"""One decoding for both views, on one device or several."""

import gc
import os
import shutil
import threading
import weakref
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from bench.compute.files import file_digest
from bench.compute.place import placed
from bench.compute.threads import core_count
from bench.features import network, recipe, spreading
from bench.features.encoders import Preprocessing
from bench.features.extraction import extract
from bench.features.store import FeatureStore
from bench.images import views
from bench.images.sources import FIELD, SLIDE, Source
from bench.spec.errors import BenchError
from bench.spec.view import View
from bench.workspace.layout import Workspace
from bench.workspace.stages import features, inventory, manifest
from tests.compute.cluster_support import SET, outputs
from tests.support import noise_image


@pytest.fixture
def workspace(registered, tmp_path):
    return Workspace(shutil.copytree(registered, tmp_path / "study"))


@pytest.fixture
def decoded(monkeypatch):
    names, read = [], views.read_rgb
    monkeypatch.setattr(views, "read_rgb", lambda path: names.append(path.name) or read(path))
    return names


@pytest.fixture(scope="module")
def apart(registered, tmp_path_factory):
    """Each set as it is when made alone."""
    workspace = Workspace(shutil.copytree(registered, tmp_path_factory.mktemp("apart") / "study"))
    with pytest.MonkeyPatch.context() as patch, placed(cores=1):
        patch.setattr(features, "_companion", lambda *given: None)
        for view in ("whole", "tiles"):
            features.run(workspace, SET + view)
    return workspace


@pytest.mark.parametrize(
    ("first", "second", "devices"), [("whole", "tiles", "cpu"), ("tiles", "whole", "cpu:0,cpu:1")]
)
def test_each_image_is_decoded_once_for_the_same_bytes(
    apart, workspace, decoded, monkeypatch, first, second, devices
):
    monkeypatch.setenv("BENCH_DEVICE", devices)
    features.run(workspace, SET + first)
    assert not workspace.feature_folder(SET + second).exists()
    features.run(workspace, SET + second)
    assert sorted(Counter(decoded).values()) == [1] * 18
    assert outputs(workspace.root) == outputs(apart.root)
    assert not list(workspace.local.glob("ahead/*"))


def test_adding_a_view_does_not_encode_the_other_again(apart, workspace, capsys):
    shutil.copytree(*(each.feature_folder(SET + "whole") for each in (apart, workspace)))
    features.run(workspace, SET + "tiles")
    assert "same decoding" not in capsys.readouterr().err
    assert outputs(workspace.root) == outputs(apart.root)


def test_an_interruption_loses_neither_view(apart, workspace, decoded, monkeypatch):
    checked, finished = spreading._checked, []

    def interrupted(image, entries):
        if len(finished) == 7:
            raise KeyboardInterrupt
        finished.append(image.source.path.name)
        return checked(image, entries)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(spreading, "_checked", interrupted)
        features.run(workspace, SET + "whole")
    kept = [FeatureStore(each).held() for each in workspace.local.glob("ahead/*")]
    assert [len({name.partition(".")[0] for name in names}) for names in kept] == [7]
    for view in ("tiles", "whole"):
        decoded.clear()
        features.run(workspace, SET + view)
        assert not set(decoded) & set(finished)
    assert not decoded and outputs(workspace.root) == outputs(apart.root)


def test_a_set_keeps_its_precision_and_lends_it_to_no_other(workspace, monkeypatch, decoded):
    FeatureStore(workspace.feature_folder(SET + "tiles")).writer({"precision": "float32"})
    monkeypatch.setattr(features, "precision_for_new_features", lambda: "bfloat16")
    for view, precision in (("whole", "bfloat16"), ("tiles", "float32")):
        features.run(workspace, SET + view)
        assert FeatureStore(workspace.feature_folder(SET + view)).record()["precision"] == precision
    assert len(decoded) == 2 * 18


def test_a_broken_or_changed_image_enters_neither_set(workspace):
    (workspace.root / "images/3.png").write_text("not an image")
    shutil.copy(workspace.root / "images/4.png", workspace.root / "images/5.png")
    for view in ("whole", "tiles"):
        with pytest.raises(BenchError, match=r"3.png: cannot be read.*\n.*5.png: changed since"):
            features.run(workspace, SET + view)
        held = FeatureStore(workspace.feature_folder(SET + view)).held()
        assert len({name.partition(".")[0] for name in held}) == 16


def stored(workspace, view):
    return FeatureStore(workspace.feature_folder(SET + view)).bags(["images/5.png"])[0]


@pytest.mark.parametrize("change", ["image", "weights"])
def test_bags_made_ahead_are_not_used_after_a_change(apart, workspace, monkeypatch, change):
    features.run(workspace, SET + "whole")
    if change == "image":
        noise_image(workspace.root / "images/5.png", 99, (64, 32))
        inventory.run(workspace)
        manifest.run(workspace)
    else:
        file, encoder = (
            workspace.root / "w.safetensors",
            features.stored_encoder(apart, SET + "tiles"),
        )
        save_file(timm.create_model("test_resnet").state_dict(), file)
        weights = encoder.weights.model_copy(
            update={"path": str(file), "sha256": file_digest(file)}
        )
        other = encoder.model_copy(update={"weights": weights})
        monkeypatch.setattr(features, "stored_encoder", lambda *given: other)
    features.run(workspace, SET + "tiles")
    bag = stored(workspace, "tiles")
    shutil.rmtree(workspace.feature_folder(SET + "tiles"))
    features.run(workspace, SET + "tiles")
    assert np.array_equal(bag, stored(workspace, "tiles"))
    assert not np.allclose(bag, stored(apart, "tiles"))


def test_only_an_image_touched_since_the_inventory_is_hashed_again(workspace, monkeypatch):
    inventory.run(workspace)
    hashed, digest = [], recipe.content_digest
    monkeypatch.setattr(recipe, "content_digest", lambda p: hashed.append(p.name) or digest(p))
    (workspace.root / "images/3.png").touch()
    before = (replaced := workspace.root / "images/5.png").stat()
    noise_image(replaced, 99, (64, 32))
    os.utime(replaced, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(BenchError, match=r"^\S+5.png: changed since"):
        features.run(workspace, SET + "whole")
    assert sorted(hashed) == ["3.png", "5.png"]


@pytest.mark.parametrize(("devices", "count"), [("cpu", 1), ("cpu:0,cpu:1", 2)])
def test_each_network_learns_its_part_of_the_job_and_is_gone_after_the_stage(
    workspace, monkeypatch, devices, count
):
    told, loaded = [], weakref.WeakSet()

    class Watched(network.Network):
        def __init__(self, *given):
            super().__init__(*given)
            told.append(given[-1])
            loaded.add(self)

    monkeypatch.setattr(network, "Network", Watched)
    monkeypatch.setenv("BENCH_DEVICE", devices)
    (abandoned := workspace.local / "ahead/purged").mkdir(parents=True)
    threads = set(threading.enumerate())
    gc.disable()
    try:
        features.run(workspace, SET + "whole")
        assert not loaded
    finally:
        gc.enable()
    assert told == [18 * (1 + 64) // count] * count
    assert set(threading.enumerate()) <= threads and torch.get_num_threads() == core_count()
    assert not abandoned.exists()


@pytest.mark.parametrize(
    ("view", "field", "slide"),
    [
        ({"name": "whole"}, 1, 1),
        ({"name": "whole+tiles"}, 65, 4097),
        ({"name": "tiles", "max_tiles": 50}, 50, 50),
        ({"name": "tiles", "max_tiles": 10_000}, 64, 10_000),
        ({"name": "tiles", "max_tiles": "all"}, 64, 4096),
    ],
)
def test_the_size_of_a_job_is_guessed_from_the_view(view, field, slide):
    for kind, crops in ((FIELD, field), (SLIDE, slide)):
        image = recipe.Listed(Source(None, kind), "")
        assert spreading.likely_crops([image] * 3, View(**view)) == 3 * crops


def test_batches_span_images_and_decoding_goes_on_while_the_model_runs(registered, monkeypatch):
    read, later, sizes = views.read_rgb, threading.Event(), []
    running = threading.Event()

    def slow_read(path):
        if path.name == "12.png":  # it waits for the model, and the model waits for it
            assert running.wait(60)
            later.set()
        return read(path)

    def encode(pixels, raw):
        running.set()
        assert later.wait(60)
        sizes.append(len(pixels))
        return np.mean(pixels, (1, 2))

    monkeypatch.setattr(views, "read_rgb", slow_read)
    model = SimpleNamespace(device=torch.device("cuda"), batch_size=8, encode=encode)
    sources = [Source(registered / f"images/{number}.png") for number in range(18)]
    view, resizing = View(name="whole+tiles", size=32), Preprocessing(resize=32, crop=32)
    with placed(cores=2):
        entries = list(extract(sources, view, resizing, model))
    assert sorted(sizes) == [6, *[8] * 6]
    for source, (_, whole), (_, tiles) in zip(sources, entries[::2], entries[1::2], strict=True):
        pixels = np.asarray(read(source.path))
        assert np.allclose(whole.features, pixels[:, 16:48].mean((0, 1)))
        assert np.allclose(tiles.features, [half.mean((0, 1)) for half in np.hsplit(pixels, 2)])
