"""Seeded cohorts on disk, and the candidate files that go with them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from PIL import Image

from bench.compute.threads import threaded_map
from benchmarks.planted_copies import texture

CLASSES = ["G1", "G2", "G3", "G4"]
_HEADS = ["softmax", "coral", "corn", "proportional-odds"]


class Laid(NamedTuple):
    """Under the folder lie `labels.csv`, `first.yaml`, `more.yaml` and `sweep.yaml`.

    `labels.csv` also holds another study's split and predictions.
    """

    title: str
    first: str  # the name of a candidate in `first.yaml`
    new_input: str  # for `bench predict`


def images(folder: Path, count: int, seed: int) -> Laid:
    """224 px JPEG fields, four to a patient, darker in a higher grade. A twentieth more are new."""
    table = _labels(count, count // 4, seed).with_columns(
        path="images/" + pl.col("sample") + ".jpg"
    )
    new = [f"new/{at}.jpg" for at in range(count // 20)]
    paths, grades = [*table["path"], *new], np.append(table["grade"], np.ones(len(new)))
    shades = 0.9 - 0.05 * (grades + np.random.default_rng(seed).normal(size=len(paths)))
    for name in ("images", "new"):
        (folder / name).mkdir()

    def draw(at: int) -> None:
        pixels = np.asarray(texture(seed * len(paths) + at)) * np.float32(shades[at])
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / paths[at], quality=90)

    list(threaded_map(draw, range(len(paths))))
    table.drop("grade").write_csv(folder / "labels.csv")
    _candidates(folder, "name: first\nencoder: hdab\nhead: softmax\n", "hdab")
    (folder / "tiles.yaml").write_text(
        "name: tiles\nencoder: hdab\nview: {name: tiles, size: 112}\nhead: softmax\n"
    )
    return Laid(f"{count:,} images", "first", "new")


def rows(folder: Path, count: int, seed: int, width: int = 128) -> Laid:
    """One Parquet file of features, ten rows to a patient."""
    table = _labels(count, count // 10, seed)
    table.drop("grade").write_csv(folder / "labels.csv")
    _features(folder, "f0", table, width, np.random.default_rng(seed))
    encoder = "{features: f0.parquet}"
    _candidates(folder, f"name: first\nencoder: {encoder}\nhead: softmax\n", encoder)
    return Laid(f"{count:,} feature rows", "first", "f0-new.parquet")


def candidates(folder: Path, count: int, seed: int, samples: int = 120) -> Laid:
    """A matrix of feature files, four heads and five penalties, so `count` goes in twenties."""
    table, random = _labels(samples, samples // 2, seed), np.random.default_rng(seed)
    table.drop("grade").write_csv(folder / "labels.csv")
    names = [f"f{at}" for at in range(count // 20)]
    for name in names:
        _features(folder, name, table, 32, random)
    encoders = ", ".join(f"{{features: {name}.parquet}}" for name in names)
    grids = ", ".join(f"{{C: {value}}}" for value in (0.01, 0.03, 0.1, 0.3, 1))
    matrix = f"matrix:\n  encoder: [{encoders}]\n  head: [{', '.join(_HEADS)}]\n  grid: [{grids}]\n"
    _candidates(folder, matrix, "{features: f0.parquet}")
    return Laid(f"{20 * len(names)} candidates", "f0.parquet-softmax-1", "f0-new.parquet")


def _labels(count: int, patients: int, seed: int) -> pl.DataFrame:
    random = np.random.default_rng([seed, 1])
    patient = np.append(np.arange(patients), random.integers(patients, size=count - patients))
    grade = np.rint(random.normal(1.5, 1, patients)[patient] + random.normal(0, 0.4, count))
    grade = grade.clip(0, len(CLASSES) - 1).astype(int)
    odds = np.exp(2 * np.eye(len(CLASSES))[grade] + random.normal(size=(count, len(CLASSES))))
    chances = odds / odds.sum(1, keepdims=True)
    return pl.DataFrame(
        {
            "sample": [f"s{at:06}" for at in range(count)],
            "patient": [f"p{each}" for each in patient],
            "label": np.array(CLASSES)[grade],
            "grade": grade,
            "split": np.where(patient % 5, "train", "test"),
            "predicted": np.array(CLASSES)[chances.argmax(1)],
            **{f"p_{name}": each for name, each in zip(CLASSES, chances.T, strict=True)},
        }
    )


def _features(
    folder: Path, name: str, table: pl.DataFrame, width: int, random: np.random.Generator
) -> None:
    """Correlated, with a signature for each patient."""
    patient = np.unique(table["patient"].to_numpy(), return_inverse=True)[1]
    latent = random.standard_normal((len(table), width), np.float32)
    latent += 0.7 * random.standard_normal((patient.max() + 1, width), np.float32)[patient]
    latent[:, 1:4] += random.uniform(0.4, 1) * table["grade"].to_numpy()[:, None]
    mixing = random.normal(size=(width, width)) / np.arange(1, width + 1)[:, None] ** 0.6
    features = table.select("sample", features=pl.Series(latent @ mixing.astype(np.float32)))
    features.write_parquet(folder / f"{name}.parquet")
    features.head(len(table) // 20).write_parquet(folder / f"{name}-new.parquet")


def _candidates(folder: Path, first: str, encoder: str) -> None:
    (folder / "first.yaml").write_text(first)
    (folder / "more.yaml").write_text(f"name: more\nencoder: {encoder}\nhead: coral\n")
    base = f"base: {{encoder: {encoder}}}\nreplicates: 2\n"
    factors = "factors: {head: [softmax, coral], C: [0.1, 1]}\n"
    (folder / "sweep.yaml").write_text(f"name: sweep\n{base}{factors}")
