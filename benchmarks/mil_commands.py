"""Learned poolings through the real commands: the KIRC board, and bags that outgrow memory."""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.spec.pooling import POOLINGS
from benchmarks.commands import run
from benchmarks.slides import PEAK
from benchmarks.timing import timed

KIRC = Path(__file__).parents[2] / "shared" / "data" / "kirc"
BAGS, TILES, WIDTH = 1000, 5000, 1024


def kirc_workspace(folder: Path) -> None:
    """With one repeat, and the bags at `bags`."""
    columns = ("patient=case_id", "sample=slide_id", "label=histological_grade")
    options = [part for column in columns for part in ("--column", column)]
    run(
        folder,
        "bench",
        "init",
        ".",
        "--table",
        KIRC / "labels.csv",
        "--classes",
        "G1,G2,G3,G4",
        *options,
    )
    params = folder / "params.yaml"
    params.write_text(params.read_text().replace("repeats: 3", "repeats: 1"))
    (folder / "bags").symlink_to(KIRC / "bags")


def kirc_board() -> Iterator[str]:
    poolings = {name: name for name in POOLINGS}
    poolings["chowder, five convolutions"] = {"name": "chowder", "form": "five-convolution"}
    with tempfile.TemporaryDirectory() as scratch:
        folder, times = Path(scratch), {}
        kirc_workspace(folder)
        for name, pooling in poolings.items():
            given = {"name": name, "encoder": {"features": "bags"}, "pooling": pooling}
            (folder / "c.yaml").write_text(json.dumps(given | {"head": "softmax"}))
            times[name] = f"{timed(lambda: run(folder, 'bench', 'submit', 'c.yaml'))[0]:.0f} s"
        run(folder, "bench", "verify")
        for row in json.loads(run(folder, "bench", "leaderboard", "--format", "json")):
            score = f"{row['value']:.3f} | {row['low']:.3f} to {row['high']:.3f}"
            yield f"| {row['name']} | {score} | {times.get(row['name'], '')} |"


def large_bags() -> Iterator[str]:
    """Needs 11 GB of disk."""
    with tempfile.TemporaryDirectory() as scratch:
        step = sys.executable, "-m", "benchmarks.mil_commands", scratch
        here = Path(__file__).parents[1]
        run(here, *step, "store")
        seconds, peak = timed(lambda: run(here, sys.executable, "-c", PEAK, *step, "train"))
        task = f"One epoch of attention on {BAGS:,} bags of {TILES:,}×{WIDTH:,}"
        yield f"| {task} | {int(peak) / 2**20:.1f} GB | {seconds:.0f} s |"


def _store_or_train(folder: Path, step: str) -> None:
    import numpy as np

    from bench.features.store import Entry, FeatureStore
    from bench.heads.fits import Fit
    from bench.splits.folds import Partition
    from benchmarks.real_bags import BagCohort, candidate

    store, rows, names = FeatureStore(folder), np.arange(BAGS), [f"{n:04}" for n in range(BAGS)]
    if step == "store":
        writer = store.writer({})
        noise = np.random.default_rng(0).standard_normal((TILES + BAGS, WIDTH)).astype(np.float16)
        for at, name in enumerate(names):
            writer.add(name, Entry(noise[at : at + TILES]))
        writer.finish(dict(zip(names, names, strict=True)))
    else:
        chosen = candidate("attention", solver={"epochs": 1})
        train = BagCohort(store.bags(names), rows % 3, rows).trainer(chosen)
        train([Fit(Partition(rows, rows[:10]), chosen.settings[0])])


if __name__ == "__main__":
    _store_or_train(Path(sys.argv[1]), sys.argv[2])
