"""The smallest workspace that has every stage. Its images are noise."""

import csv
import hashlib
import re
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

from bench.workspace.layout import Workspace
from bench.workspace.registry import Registry
from bench.workspace.stored_files import stored_files
from tests.support import Shell

SAMPLES = 18
_FILES = {
    "stain.yaml": "name: stain\nencoder: hdab\nview: {name: tiles, size: 32}\nhead: coral\n"
    "grid: {C: 1, dropout: 0}\n",
    "given.yaml": "name: given\nencoder: {features: vectors}\nhead: softmax\ngrid: {C: [0.1, 1]}\n",
    "late.yaml": "name: late\nencoder: {features: vectors}\nhead: corn\ngrid: {C: 1, dropout: 0}\n",
    "sweep.yaml": "name: small\nbase: {encoder: {features: vectors}, head: softmax}\n"
    "factors: {C: [0.1, 1]}\nreplicates: 3\n",
}
_SMALLER = {"repeats": 1, "outer_folds": 3, "inner_folds": 2, "replicates": 200}


def register_study(folder: Path, analyses: bool = True) -> Shell:
    """Leaves `dvc repro` to do all the work."""
    for name in ("images", "vectors"):
        (folder / name).mkdir(parents=True)
    rows = ["sample,path,patient,label"]
    for number in range(SAMPLES):
        draw_sample(folder, number, seed=number)
        rows.append(f"s{number},images/s{number}.png,p{number},G{1 + number % 3}")
    for name, text in (_FILES | {"labels.csv": "\n".join([*rows, ""])}).items():
        (folder / name).write_text(text)
    cohort = ("--table", "labels.csv", "--classes", "G1,G2,G3", "--pool", "none")
    shell, workspace = Shell(folder), Workspace(folder)
    shell.bench("init", ".", *cohort)
    params = workspace.params_file.read_text()
    for key, value in _SMALLER.items():
        params = re.sub(rf"\b{key}: \d+", f"{key}: {value}", params)
    workspace.params_file.write_text(params)
    shell.bench("submit", "--no-run", "stain.yaml", "given.yaml")
    if analyses:
        shell.bench("sweep", "--no-run", "sweep.yaml")
        registry = Registry.load(workspace)
        registry.candidates["stain"].analyses = ["explain", "robustness"]
        registry.candidates["given"].analyses, registry.permutations = ["controls"], 3
        registry.save(workspace)
    return shell


def draw_sample(folder: Path, number: int, seed: int) -> None:
    random, grade = np.random.default_rng(seed), number % 3
    brown = random.random((4, 8, 1)) < 0.2 + 0.25 * grade
    pixels = np.where(brown, (130, 80, 40), (90, 90, 170)) + random.integers(-30, 30, (4, 8, 3))
    image = Image.fromarray(pixels.astype(np.uint8)).resize((64, 32), Image.Resampling.NEAREST)
    image.save(folder / f"images/s{number}.png")
    np.save(folder / f"vectors/s{number}.npy", random.normal(grade, 1, 4).astype(np.float32))


def contents(folder: Path) -> dict[str, str]:
    """A hash of every stored file and of dvc.lock, but for the seconds that a sweep took."""
    workspace, hashes = Workspace(folder), {}
    for file in (*stored_files(workspace), workspace.registry):
        content = _untimed(file) if file.is_relative_to(workspace.sweeps) else file.read_bytes()
        hashes[file.relative_to(folder).as_posix()] = hashlib.sha256(content).hexdigest()
    lock = workspace.pipeline_lock.read_text() if workspace.pipeline_lock.exists() else ""
    untimed = re.sub(r"(path: leaderboard/sweeps/.*\n)(?:      .*\n)*", r"\1", lock)
    return hashes | {"dvc.lock": hashlib.sha256(untimed.encode()).hexdigest()}


def _untimed(file: Path) -> bytes:
    if file.suffix == ".parquet":
        return pl.read_parquet(file.read_bytes()).drop("seconds").write_json().encode()
    if file.suffix == ".csv":
        rows = csv.DictReader(file.read_text().splitlines())
        return str([row | {"seconds": 0} for row in rows]).encode()
    return re.sub(rb'"seconds": [\d.e-]+', b"", file.read_bytes())
