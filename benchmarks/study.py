"""The p53 study's pool through `bench submit`, on placeholder features of the true widths."""

import csv
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from bench.cohort.demo.plan import plan_cohort
from bench.features.catalogue import ENCODERS
from bench.workspace.pools import POOLS
from benchmarks.commands import run
from benchmarks.timing import timed

REAL_NAMES = Path(__file__).parents[2] / "shared" / "data" / "tp53" / "file_names.csv"
TILES = 4


def study(attention: bool = False) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = [
            file for file in placeholder_study(folder) if attention or "attention" not in file.name
        ]
        seconds, _ = timed(lambda: run(folder, "bench", "submit", *files))
        run(folder, "bench", "verify")
        yield f"| `bench submit` of {len(files)} of the study's pipelines | {seconds:.0f} s |"


def whole_study() -> Iterator[str]:
    return study(attention=True)


def placeholder_study(folder: Path, **overrides: object) -> list[Path]:
    """A workspace under the TP53 names (the demo's, if those are absent), and the pool's files.

    `overrides` replaces settings of every pipeline.
    """
    names = [picture.name for picture in plan_cohort(0)]
    if REAL_NAMES.exists():
        names = [row["filename"] for row in csv.DictReader(REAL_NAMES.read_text().splitlines())]
    random = np.random.default_rng(0)
    (folder / "images").mkdir()
    for name in names:
        Image.fromarray(random.integers(0, 256, (32, 32, 3), np.uint8)).save(
            folder / "images" / name
        )
    run(folder, "bench", "init", ".", "--recipe", "tp53", "--root", "images", "--pool", "none")
    run(folder, "dvc", "repro", "splits")
    size = "coalesce(list_avg(allowed), 1) AS size"
    sql = f"SELECT sample, {size} FROM manifest WHERE status != 'excluded'"
    sizes = json.loads(run(folder, "bench", "query", sql, "--format", "json"))

    def placeholders(encoder: str, view: str) -> str:
        features = folder / f"{encoder}-{view}"
        if not features.exists():
            features.mkdir()
            signal = 0.08 * random.normal(size=ENCODERS[encoder].width)
            for row in sizes:
                bag = random.normal(
                    row["size"] * signal, 1, (TILES if view == "tiles" else 1, len(signal))
                )
                np.save(features / f"{row['sample']}.npy", bag.astype(np.float32))
        return features.name

    files = []
    for definition in POOLS["p53-study"]:
        encoder, views = definition["encoder"], definition["view"].split("+")
        if encoder in ENCODERS:
            folders = {view: placeholders(encoder, view) for view in views}
            definition = definition | {
                "encoder": {"features": folders.get(definition["view"], folders)}
            }
        files.append(folder / f"{definition['name']}.yaml")
        files[-1].write_text(json.dumps(definition | overrides))
    return files
