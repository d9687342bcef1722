"""Learned poolings and fine-tuning, through the real commands."""

import h5py
import numpy as np
from PIL import Image

from tests.slide_support import section, write_pyramid
from tests.support import Shell

SMALL_PROTOCOL = {
    "repeats: 3": "repeats: 1",
    "outer_folds: 5": "outer_folds: 2",
    "inner_folds: 3": "inner_folds: 2",
}


def workspace(folder, lines, *options):
    (folder / "labels.csv").write_text("\n".join(lines) + "\n")
    shell = Shell(folder)
    shell.bench(
        "init", ".", "--table", "labels.csv", "--classes", "A,B,C", "--pool", "none", *options
    )
    return shell


def test_poolings_train_on_h5_bags_with_sites_held_out_and_map_each_class(tmp_path):
    random, lines = np.random.default_rng(0), ["sample,path,patient,label,site"]
    corners = np.array([(x, y) for y in range(0, 512, 128) for x in range(0, 512, 128)])
    (tmp_path / "trident").mkdir()
    for n in range(60):
        label = 1 if n % 4 == 3 else n % 3  # the last site has one class
        bag = random.normal(size=(16, 8))
        bag[5, label] += 8
        with h5py.File(tmp_path / "trident" / f"s{n}.h5", "w") as file:
            file["features"], file["coords"] = bag, corners
        if n < 2:
            write_pyramid(tmp_path / f"s{n}.tif", section(512, 512, (0, 0, 512, 512), n), mpp=0.5)
        lines.append(f"s{n},{f's{n}.tif' * (n < 2)},p{n},{'ABC'[label]},site{n % 4}")
    shell = workspace(tmp_path, lines, "--nominal")
    shell.edit("params.yaml", "holdout: patient", "holdout: site")
    (tmp_path / "c.yaml").write_text(
        "encoder: {features: trident}\nhead: softmax\nmatrix:\n  pooling: [max, k-top, clam-mb]\n"
    )
    shell.bench("submit", "c.yaml")
    assert all(row["value"] > 0.85 for row in shell.board().values())
    curve = shell.query("FROM learning_curves WHERE name = 'k-top' AND fold = 0 AND inner_fold = 0")
    curve.sort(key=lambda row: row["epoch"])
    assert len(curve) == 20 and curve[-1]["validation_nll"] < curve[4]["validation_nll"]
    shell.bench("explain", "clam-mb")
    assert len(list(tmp_path.glob("leaderboard/explanations/*/*.jpg"))) == 2
    shell.bench("verify")


def test_resnet18_is_fine_tuned_and_is_untrained_only_when_asked(tmp_path):
    random, lines = np.random.default_rng(0), ["path,patient,label"]
    for n in range(12):
        pixels = random.integers(0, 60, (32, 64, 3)) + 130 * (np.arange(3) == n % 3)
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / f"{n}.png")
        lines.append(f"{n}.png,p{n},{'ABC'[n % 3]}")
    shell = workspace(tmp_path, lines)
    for old, new in SMALL_PROTOCOL.items():
        shell.edit("params.yaml", old, new)
    (tmp_path / "tuned.yaml").write_text(
        "name: tuned\nencoder: resnet18\nview: {name: tiles, size: 32}\npooling: k-top\n"
        "head: softmax\nsolver: {epochs: 1, batch: 2, rate: 0.002}\nfinetune:\n"
    )
    (tmp_path / "random.yaml").write_text(
        "name: untrained\nencoder: {name: resnet18, weights: random}\nhead: softmax\n"
    )
    said = shell.bench("submit", "tuned.yaml", "random.yaml").stderr
    assert "fine-tuning 6 times will take an estimated" in said
    flagged = {name: "random weights" in str(row["flags"]) for name, row in shell.board().items()}
    assert (flagged["tuned"], flagged["untrained"]) == (False, True)
    assert len(shell.query("FROM predictions WHERE name = 'tuned'")) == 12
    shell.bench("verify")
