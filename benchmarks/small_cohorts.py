"""Subsets of EBHI with the p53 study's size, and candidates evaluated on them."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bench.cohort.manifest import scored_samples
from bench.compute.frames import read_frame
from bench.features.store import FeatureStore
from bench.splits.folds import TEST, Splits
from benchmarks.cohorts import patient_splits
from benchmarks.commands import run
from benchmarks.real_bags import DATA, BagCohort

ENCODERS = ("resnet18", "resnet50", "dinov2-s")
PATIENTS, IMAGES = 67, 113
FEWEST_PATIENTS_A_CLASS = 5


def ebhi(workspace: Path | None = None) -> dict[str, BagCohort]:
    """By encoder. The features are extracted unless a workspace that has them is given."""
    with _extracted(workspace) as folder:
        samples = scored_samples(read_frame(folder / "store" / "manifest.parquet"))
        labels, patients = samples["label"].to_numpy(), samples["component"].to_numpy()
        stores = {name: FeatureStore(folder / f"store/features/{name}-whole") for name in ENCODERS}
        return {
            name: BagCohort(list(store.bags(samples["sample"].to_list())), labels, patients)
            for name, store in stores.items()
        }


@contextmanager
def _extracted(workspace: Path | None) -> Iterator[Path]:
    if workspace:
        yield workspace
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder, recipe = Path(scratch), ("--recipe", "ebhi", "--root", DATA / "ebhi")
        run(folder, "bench", "init", ".", *recipe, "--pool", "none")
        for name in ENCODERS:
            (folder / "c.yaml").write_text(f"name: {name}\nencoder: {name}\nhead: softmax\n")
            run(folder, "bench", "submit", "--no-run", "c.yaml")
        run(folder, "dvc", "repro", *(f"features@{name}-whole" for name in ENCODERS))
        yield folder


def draw_subset(labels: np.ndarray, patients: np.ndarray, seed: int) -> np.ndarray:
    """Rows: one or two images of each patient, drawn again until the splits can be made."""
    random, ids = np.random.default_rng(seed), np.unique(patients)
    while True:
        chosen = random.choice(ids, PATIENTS, replace=False)
        own = [random.permutation(np.flatnonzero(patients == each)) for each in chosen]
        seconds = [rows[1] for rows in own if len(rows) > 1][: IMAGES - PATIENTS]
        rows = np.sort([rows[0] for rows in own] + seconds)
        held = [len(set(patients[rows][labels[rows] == k])) for k in range(labels.max() + 1)]
        if len(rows) == IMAGES and min(held) >= FEWEST_PATIENTS_A_CLASS:
            return rows


def subset_splits(cohort: BagCohort, seed: int) -> tuple[np.ndarray, Splits]:
    """The subset's rows and then every other patient's, which each of five folds tests too."""
    subset = draw_subset(cohort.labels, cohort.patients, seed)
    others = np.flatnonzero(~np.isin(cohort.patients, cohort.patients[subset]))
    roles = patient_splits(cohort.labels[subset], cohort.patients[subset], repeats=1).roles
    roles = np.pad(roles, ((0, 0), (0, 0), (0, len(others))), constant_values=TEST)
    return np.concatenate([subset, others]), Splits(roles)


def of_rows(cohort: BagCohort, rows: np.ndarray) -> BagCohort:
    return BagCohort([cohort.bags[at] for at in rows], cohort.labels[rows], cohort.patients[rows])
