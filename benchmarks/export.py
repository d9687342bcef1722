"""Exports from four fifths of the EBHI patients, validated on the rest."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from bench.cohort.manifest import build_manifest, scored_samples
from bench.cohort.recipes import recipe_rows
from bench.compute.threads import threaded_map
from bench.exports.outlines import Outlines
from bench.images.copies.signatures import signature_of
from bench.images.reading import read_rgb
from bench.images.sources import find_files
from bench.spec.params import Cohort
from bench.spec.procedures import SELECTOR
from bench.spec.protocol import Protocol
from bench.splits.drawing import draw_splits
from benchmarks.commands import run
from benchmarks.copies import EBHI
from benchmarks.planted_copies import KINDS
from benchmarks.timing import timed

SEED = 0
COHORT = Cohort(recipe="ebhi", root="ebhi")


def four_fifths_and_the_rest(root: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    """As label tables: the two sides of the first outer fold that the seed draws."""
    samples = scored_samples(build_manifest(recipe_rows("ebhi", find_files(root)), COHORT))
    kept, rest = draw_splits(samples, COHORT.classes, Protocol(repeats=1, seed=SEED)).outer()[0]
    table = samples.select("path", "patient", label=pl.Series(COHORT.classes)[samples["label"]])
    return table[kept], table[rest]


def held_out_patients() -> Iterator[str]:
    """With ResNet-18 and softmax."""
    kept, rest = four_fifths_and_the_rest(EBHI)
    sizes = (f"{len(each):,} images of {each['patient'].n_unique()}" for each in (kept, rest))
    yield "Trained on {} patients, and validated on {}.".format(*sizes)
    yield "| Row | Nested QWK | QWK on the rest | `bench export` | `bench predict` |"
    yield "|---|---|---|---|---|"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        kept.write_csv(folder / "kept.csv")
        rest.write_csv(folder / "rest.csv")
        classes = "--classes", ",".join(COHORT.classes), "--pool", "none"
        run(folder, "bench", "init", ".", "--table", "kept.csv", "--root", EBHI, *classes)
        (folder / "resnet18.yaml").write_text("name: resnet18\nencoder: resnet18\nhead: softmax\n")
        run(folder, "bench", "submit", "resnet18.yaml")
        yield _validation(folder, SELECTOR)


def _validation(folder: Path, name: str) -> str:
    exporting, _ = timed(lambda: run(folder, "bench", "export", name, "-o", name))
    command = "bench", "predict", name, "rest.csv", "--root", EBHI, "--format", "json"
    predicting, printed = timed(lambda: run(folder, *command))
    nested = json.loads((folder / name / "model.json").read_text())["estimate"]
    [found] = (row for row in json.loads(printed) if row["metric"] == "qwk")
    both = ("{value:.3f} ({low:.3f} to {high:.3f})".format(**each) for each in (nested, found))
    return f"| `{name}` | {' | '.join(both)} | {exporting:.0f} s | {predicting:.0f} s |"


def recognised_copies(per_kind: int = 100) -> Iterator[str]:
    """Altered training images that the outlines give away, and new ones that they accuse."""
    kept, rest = four_fifths_and_the_rest(EBHI)
    signed, new = (
        threaded_map(lambda path: signature_of(read_rgb(EBHI / path)), each["path"])
        for each in (kept, rest)
    )
    outlines = Outlines.of(zip(kept["patient"], signed, strict=True))
    random = np.random.default_rng(SEED)
    yield "| Image | Taken for a training image |"
    yield "|---|---|"
    for kind, change in KINDS.items():
        chosen = kept["path"][random.choice(len(kept), per_kind, replace=False)]
        copies = (signature_of(change(read_rgb(EBHI / path), random)) for path in chosen)
        yield f"| {kind} | {sum(map(outlines.have_copy, copies))} of {per_kind} |"
    yield f"| another patient's | {sum(map(outlines.have_copy, new))} of {len(rest)} |"
