import csv

import numpy as np
import pytest

from tests.exports.export_support import call, study

CLASSES = ["=low_1", "<script>&'%", '[bold]"high"']
TILES = {"encoder": {"features": "secret-tiles"}}
WHOLE = {"encoder": {"features": "secret-whole"}}
BRIEF = {"solver": {"epochs": 3}}
CANDIDATES = {
    "exact": WHOLE,
    "adamw": WHOLE | {"head": "corn", "solver": {"name": "adamw", "epochs": 20}},
    "partial": TILES | {"head": "coral", "labels": "partial", "pooling": "max"},
    "both": {"encoder": {"features": {"whole": "secret-whole", "tiles": "secret-tiles"}}},
    "<b>|attention": TILES | BRIEF | {"pooling": "gated-attention", "head": "proportional-odds"},
}


def write_cohort(folder, prefix, patients, seed):
    """Two samples a patient, at four sites. The last label allows two classes."""
    random, table = np.random.default_rng(seed), [["sample", "patient", "label", "site"]]
    for name in ("secret-whole", "secret-tiles"):
        (folder / name).mkdir()
    for at in range(2 * patients):
        sample, grade = f"{prefix}slide.{at:03}", at // 2 % 3
        table.append([sample, f"{prefix}case-{at // 2:03}", CLASSES[grade], f"site{at // 2 % 4}"])
        np.save(folder / f"secret-whole/{sample}.npy", random.normal(0.3 * grade, 1, 20))
        bag = random.normal(0.15 * grade, 1, (3 + at % 4, 20))
        np.save(folder / f"secret-tiles/{sample}.npy", bag)
    table[-1][2] = "|".join(CLASSES[1:])
    with (folder / "labels.csv").open("w") as file:
        csv.writer(file, lineterminator="\n").writerows(table)
    return folder


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    folder = write_cohort(tmp_path_factory.mktemp("trained"), "old", 36, seed=0)
    for name in ("secret-whole", "secret-tiles"):  # which the board flags, by sample
        (folder / name / "oldslide.006.npy").write_bytes(
            (folder / name / "oldslide.000.npy").read_bytes()
        )
    return study(folder, ",".join(CLASSES), CANDIDATES)


@pytest.fixture(scope="session")
def model(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported") / "model"
    call(trained, "export", "exact", "-o", folder)
    return folder


@pytest.fixture
def new(tmp_path):
    """Other patients, outside any workspace."""
    (tmp_path / "new").mkdir()
    return write_cohort(tmp_path / "new", "=new", 12, seed=1)
