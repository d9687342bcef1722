"""`bench report` on a board of 30 candidates, with a cohort of EBHI's size."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.cohorts import make_cohort
from benchmarks.commands import run
from benchmarks.timing import timed

SAMPLES, PATIENTS, SITES, FEATURE_SETS = 1700, 250, 5, 10
CANDIDATES = """\
matrix:
  encoder: [{}]
  head: [softmax, coral, corn]
"""


def report() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make_board(folder)
        for options in ((), ("--all",)):
            seconds, _ = timed(lambda o=options: run(folder, "bench", "report", *o))
            files = [each for each in (folder / "leaderboard/report").rglob("*") if each.is_file()]
            page = (folder / "leaderboard/report/index.html").stat().st_size
            whole = sum(each.stat().st_size for each in files)
            sizes = f"{page / 1e6:.1f} MB | {len(files):,} | {whole / 1e6:.1f} MB"
            yield f"| `{' '.join(('bench report', *options))}` | {seconds:.1f} s | {sizes} |"


def make_board(folder: Path) -> None:
    cohort, random = make_cohort(SAMPLES, 64, PATIENTS, classes=4), np.random.default_rng(0)
    rows = zip(range(SAMPLES), cohort.patients, cohort.labels, strict=True)
    lines = [f"s{at},p{patient},site {patient % SITES},G{label}" for at, patient, label in rows]
    (folder / "labels.csv").write_text("\n".join(["sample,patient,site,label", *lines, ""]))
    for number in range(FEATURE_SETS):
        (folder / f"encoder-{number}").mkdir()
        noisy = cohort.features + random.normal(0, 0.2 * (1 + number), cohort.features.shape)
        for at, vector in enumerate(noisy.astype(np.float32)):
            np.save(folder / f"encoder-{number}" / f"s{at}.npy", vector)
    encoders = ", ".join(f"{{features: encoder-{number}}}" for number in range(FEATURE_SETS))
    (folder / "pool.yaml").write_text(CANDIDATES.format(encoders))
    run(folder, "bench", "init", ".", "--table", "labels.csv", "--classes", "G0,G1,G2,G3")
    run(folder, "bench", "submit", "pool.yaml")
