import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from bench.compute.cluster.parcels import pack
from bench.compute.files import read_json
from bench.compute.plugins.code import Installed, Kept
from bench.compute.plugins.sources import find_sources
from bench.heads.fits import Fit
from bench.images.sources import FIELD, Source
from bench.spec.errors import BenchError, SettingsError
from bench.splits.folds import Partition
from bench.workspace.plugin_edits import renew_edited
from bench.workspace.registry import Registry
from bench.workspace.runs import Run
from bench.workspace.stages.features import recipe_of
from tests.api.api_support import command, rows, run_stages
from tests.support import Shell


def write(files, folder=Path()):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def submit(encoder="hdab", head="softmax", extra=""):
    write({"own.yaml": f"name: own\nencoder: {encoder}\nhead: {head}\n{extra}"})
    return rows("submit", "own.yaml")


def statuses():
    return {row["name"]: row["status"] for row in rows("candidates")}


def bag(workspace, slug):
    return Run(workspace, slug).bags(["images/0.png"])[0]


def test_the_pages_give_a_board_that_verifies(study):
    own = {"colours", "small-net", "smoothed", "neighbours"}
    assert {row["name"] for row in rows("leaderboard")} == {
        "selector",
        "ensemble",
        "baseline",
        *own,
    }
    assert statuses()["colours@1"] == "replaced"
    run_stages(study)  # the copy has other file times
    assert {row["status"] for row in rows("verify")} == {"pass"}
    tried = rows("query", "SELECT DISTINCT settings FROM inner_scores WHERE name = 'neighbours'")
    assert {row["settings"] for row in tried} == {'{"k": 1}', '{"k": 3}'}

    image = Image.open("../images/0.png")
    pixels = np.asarray(image).reshape(-1, 3)
    expected = np.quantile(pixels, [0.1, 0.3, 0.5, 0.7, 0.9], axis=0).ravel()
    np.testing.assert_allclose(bag(study, "colours")[0], expected, rtol=1e-6)
    tile = np.asarray(image.crop((0, 0, 24, 24)).resize((32, 32), Image.Resampling.BICUBIC))
    tile = torch.tensor((tile / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float()
    maps = torch.conv2d(tile.permute(2, 0, 1), *torch.load("small-net.pt").values())
    np.testing.assert_allclose(bag(study, "small-net")[0], maps.relu().mean((1, 2)), atol=1e-5)


def test_commands_that_read_import_no_plugin(study, monkeypatch):
    monkeypatch.delattr(Kept, "_module")
    assert {"smoothed", "small-net"} < statuses().keys()
    for line in ("leaderboard", "show smoothed", "audit", "compare neighbours small-net"):
        assert command(*line.split())
    command("report")
    assert any("small-net" in page.read_text() for page in Path().rglob("*.html"))


def test_what_workers_get_and_return_pickles_without_the_plugins_classes(study):
    for slug in ("smoothed", "neighbours"):
        run = Run(study, slug)
        bags = list(run.bags([f"images/{number}.png" for number in range(12)]))
        train = run.learner.trainer(bags, np.eye(3, dtype=bool)[np.arange(12) % 3], 0)
        [fitted] = train(
            [Fit(Partition(np.arange(9), np.arange(9, 12)), run.candidate.settings[0])]
        )
        fitted.model.output(bags)
        sent = pickle.dumps((run.learner, fitted.model))
        assert b"bench_plugin" not in sent and b"sklearn" not in sent
        again = pickle.loads(sent)[1].output(bags[9:])
        np.testing.assert_allclose(again.probabilities, fitted.output.probabilities)
    [features] = Run(study, "small-net").told["features"]
    recipe = recipe_of(study, features, read_json(study.stage_settings(f"features/{features}")))
    source = Source(study.root.parent / "images" / "0.png", FIELD, None, None)
    [(_, entry)] = pack(recipe.extractor).opened().extract([source], recipe.view, None)
    np.testing.assert_array_equal(entry[0], bag(study, "small-net"))


ENCODER = """\
import numpy as np

def encode(image):
    from helpers import CHANNEL
    return np.quantile(np.asarray(image)[..., CHANNEL], [0.2, 0.8])
"""


def test_an_edited_helper_is_a_new_version_and_the_old_one_runs_on(bare):
    write({"lab/mine.py": ENCODER, "lab/helpers.py": "CHANNEL = 1"})
    submit("lab/mine.py:encode")
    green = bag(bare, "own")
    write({"lab/helpers.py": "CHANNEL = 0"})
    assert "This board is out of date" in command("leaderboard")
    bare.seen_files.unlink()  # as in a clone
    assert "Changed since: lab/helpers.py" in command("leaderboard")
    with pytest.raises(BenchError, match='source of mine:encode changed since "own"'):
        run_stages(bare)

    # A changed image must be encoded by both versions, each with its own helper.
    Image.open("../images/0.png").rotate(90).save("../images/0.png")
    command("submit", "--edited")
    assert statuses() == {"baseline": "active", "own@1": "replaced", "own": "active"}
    np.testing.assert_array_equal(bag(bare, "own"), green)
    assert not np.allclose(bag(bare, "own-v2"), green)
    assert "own@1" in {row["name"] for row in rows("query", "FROM selections")}

    write({"lab/helpers.py": "CHANNEL = 1"})
    command("submit", "own.yaml", "--no-run")
    assert statuses() == {"baseline": "active", "own": "active", "own@2": "replaced"}
    Path("lab/helpers.py").unlink()  # as in a clone that lacks it
    assert not renew_edited(bare, Registry.load(bare))


SCRIPT = """\
import numpy as np
import torch

torch.set_grad_enabled(False)
torch.set_default_dtype(torch.float64)
layer, cached = torch.nn.Linear(3, 2), []

def encode(image, scale):
    cached.append(scale)
    return cached[0] * layer(torch.tensor(np.asarray(image).mean((0, 1))))
"""


def test_candidates_that_share_a_module_or_its_name_share_no_state(bare):
    write({"a/mine.py": SCRIPT, "b/mine.py": SCRIPT.replace("cached[0]", "-cached[0]")})
    for name, folder, scale in (("one", "a", 1), ("two", "a", 2), ("other", "b", 1)):
        encoder = f"{{name: 'mine:encode', options: {{scale: {scale}}}}}"
        rest = "head: softmax\ngrid: {C: 1}"
        write({f"{folder}/{name}.yaml": f"name: {name}\nencoder: {encoder}\n{rest}"})
    command("submit", *Path().glob("[ab]/*.yaml"))
    np.testing.assert_allclose(bag(bare, "two"), 2 * bag(bare, "one"))
    np.testing.assert_allclose(bag(bare, "other"), -bag(bare, "one"))
    assert torch.is_grad_enabled() and torch.get_default_dtype() == torch.float32


def test_new_weights_are_a_new_version_and_never_serve_the_old_one(bare):
    code = "import numpy as np\ndef build(weights):\n    w = np.load(weights)\n"
    write({"mine.py": code + "    return lambda image: np.asarray(image).mean((0, 1)) * w\n"})
    np.save("w.npy", [1, 1, 1])
    submit('{name: "mine:build", weights: w.npy}')
    np.save("w.npy", [2, 2, 2])
    with pytest.raises(BenchError, match="The weights of mine:build changed"):
        run_stages(bare)
    command("submit", "own.yaml")
    np.testing.assert_allclose(bag(bare, "own-v2"), 2 * bag(bare, "own"))
    Image.open("../images/0.png").rotate(90).save("../images/0.png")
    with pytest.raises(BenchError, match=r"w\.npy holds other weights"):
        run_stages(bare)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def f(image):\n    return 1 / 0", r"mine:f: mine.py, line 2: Zero.*\n    return 1 / 0"),
        ("def f(image:\n", "own.yaml: encoder: mine:f: mine.py, line 1: SyntaxError"),
        ("\nimport absent_library", "mine.py, line 2: ModuleNotFoundError"),
        ("raise SystemExit(0)", "mine.py, line 1: SystemExit"),
        ("def ff(image): ...", 'mine has no "f". Did you mean "ff"'),
        ("f = lambda image: [float('nan')]", r"0.png: mine:f gave NaN"),
        ("f = lambda image: image", r"shape \(48, 48, 3\) for an image"),
        ("import random\nf = lambda image: [random.random()]", "other features each time"),
        ("import torch\nf = torch.nn.Flatten()", "never guessed"),
        ("FILE = 'w.npy'\ndef f(image): ...", "line 1 names .*w.npy.*would go unnoticed"),
        ("FOLDER = './hub'\ndef f(image): ...", "line 1 names .*hub.*would go unnoticed"),
        ("import sys\nsys.path.append('far')\nimport distant", "line 3: .*only through sys.path"),
        ("open(__file__ + '.json')", "Only Python files are kept"),
    ],
)
def test_a_faulty_encoder_is_named_and_leaves_the_registry_alone(bare, code, message, monkeypatch):
    write({"mine.py": code, "w.npy": "", "hub/model.bin": "", "far/distant.py": ""})
    monkeypatch.setattr(sys, "path", [*sys.path])
    before = bare.registry.read_bytes()
    with pytest.raises(BenchError, match=message):
        submit("mine:f")
    assert bare.registry.read_bytes() == before


def test_a_mistyped_module_is_a_settings_error(bare):
    write({"heads.py": ""})
    with pytest.raises(SettingsError, match=r'own.yaml: head: there is no haeds.py.*mean "heads"'):
        submit(head="haeds:Mine")


def test_a_sweep_compares_own_heads_and_its_candidate_file_finds_them(bare, documented):
    shutil.copy(documented / "study" / "smoothing.py", ".")
    factors = "{head: [softmax, 'smoothing:Smoothed', 'sklearn.naive_bayes:GaussianNB']}"
    write({"heads.yaml": f"base: {{encoder: hdab}}\nfactors: {factors}\n"})
    command("sweep", "heads.yaml", "--no-run")
    Path("smoothing.py").write_text(Path("smoothing.py").read_text().replace("0.9", "0.8"))
    command("submit", "--edited", "--no-run")
    run_stages(bare, "sweep@heads")
    command("submit", bare.sweeps / "heads" / "candidate.yaml", "--no-run")
    registry = Registry.load(bare)
    swept = [each["definition"].get("head_pin") for each in registry.sweeps["heads"]["variants"]]
    assert [each.definition.get("head_pin") for each in registry.candidates.values()][1:] == swept
    assert [pin["installed"] for pin in swept[1:]] == [False, True]


def test_sources_follow_every_kind_of_local_import(tmp_path, monkeypatch):
    used = {
        "lab/__init__.py": "from . import base",
        "lab/base.py": "A = 1",
        "lab/heads.py": "import json, numpy, tools.sums\nfrom .base import A\n"
        "from shared import C\ntotal = A + tools.sums.B + C",
        "tools/sums.py": "B = 20",
    }
    write(used | {"lab/unused.py": "", "numpy/notes.txt": ""}, tmp_path / "own")
    write({"shared.py": "C = 300"}, tmp_path / "path")
    monkeypatch.syspath_prepend(tmp_path / "path")
    sources = find_sources("lab.heads", tmp_path / "own")
    assert sources.texts == used | {"shared.py": "C = 300"}
    assert Kept("lab.heads:total", sources.sha256, sources).load() == 321
    assert not {"lab", "tools", "shared"} & sys.modules.keys()
    (tmp_path / "own/lab/heads.py").write_text(used["lab/heads.py"], "utf-8-sig", newline="\r\n")
    assert find_sources("lab.heads", tmp_path / "own").sha256 == sources.sha256
    with pytest.raises(BenchError, match="missing or damaged"):
        Kept("lab.heads:total", sources.sha256, tmp_path / "absent.json").load()


def test_another_release_of_an_installed_plugin_is_not_run_as_the_pinned_one(tmp_path, monkeypatch):
    write({"labheads/__init__.py": "Head = 1"}, tmp_path / "site-packages")
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    pinned = find_sources("labheads", None)
    assert pinned.installed
    write({"labheads/more.py": ""}, tmp_path / "site-packages")
    with pytest.raises(BenchError, match="labheads has changed"):
        Installed("labheads:Head", pinned.sha256).load()


def test_a_clone_runs_the_kept_copy_and_dvc_refuses_an_edit(evaluated, documented, tmp_path):
    mark = tmp_path / "imported"
    code = (documented / "study" / "smoothing.py").read_text() + f"open({str(mark)!r}, 'w')\n"
    write({"smoothing.py": code}, evaluated.folder)
    file = evaluated.candidate("own", head="smoothing:Smoothed", extra="grid: {C: 1}")
    evaluated.bench("submit", file)
    evaluated.run("dvc", "remote", "add", "-d", "store", tmp_path / "remote")
    evaluated.run("dvc", "push")
    evaluated.run("git", "add", "--all", ":!smoothing.py")
    evaluated.run("git", "commit", "-m", "Add a head")
    evaluated.run("git", "clone", ".", tmp_path / "clone")
    clone = Shell(tmp_path / "clone")
    clone.run("dvc", "pull")
    mark.unlink()
    assert clone.board() == evaluated.board() and not mark.exists()

    stored = Path("leaderboard/predictions/own/predictions.parquet")
    assert clone.repro("--force", "--single-item", "evaluate@own") == ["evaluate@own"]
    assert (clone.folder / stored).read_bytes() == (evaluated.folder / stored).read_bytes()
    evaluated.edit("smoothing.py", "0.9", "0.8")
    assert "Run `bench submit --edited`" in evaluated.failed_repro()
