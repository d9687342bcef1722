"""EBHI from its files to a score: Foldwise's nested protocol against two plain five-folds.

All three use the same ResNet-50 weights, already downloaded, and the folds of Foldwise's first
repeat. SOMA_PYTHON names the interpreter of an environment that has soma-pathology 2.2.
"""

import io
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl
from huggingface_hub import hf_hub_download
from sklearn.metrics import cohen_kappa_score

from bench.compute.devices import fastest_precision, pick_device
from bench.features.catalogue import ENCODERS
from bench.features.extraction import extract
from bench.features.hub import fetch_weights
from bench.features.network import Network
from bench.images.sources import Source
from bench.spec.view import View
from benchmarks.commands import run
from benchmarks.copies import EBHI
from benchmarks.timing import Comparison, timed

HERE = Path(__file__).parent
CANDIDATE = "name: resnet50\nencoder: resnet50\nhead: softmax\n"


def peers() -> Iterator[Comparison | str]:
    weights = ENCODERS["resnet50"].weights
    if hf_hub_download(weights.repository, weights.file) != str(fetch_weights(weights)):
        raise SystemExit("The weights that timm would load are not the pinned ones.")
    os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}
    with tempfile.TemporaryDirectory() as name:
        workspace, folder = Path(name, "foldwise"), Path(name, "peers")
        ours, score = timed(lambda: _to_a_board(workspace))
        samples = _write_tables(workspace, folder)
        first = "SELECT label, predicted FROM predictions WHERE name = 'resnet50' AND repeat = 0"
        own = f"QWK {_qwk(_query(workspace, first)):.3f} ({score:.3f} in all repeats)"

        def against(baseline: str, seconds: float, predictions: pl.DataFrame) -> Comparison:
            rows = samples.join(predictions.rename({"predicted_label": "predicted"}), "sample_id")
            if len(rows) != len(samples):
                raise SystemExit(f"{baseline} scored {len(rows)} of {len(samples)} images.")
            scores = f"{own} against {_qwk(rows):.3f}"
            return Comparison("files to a board", ours, baseline, seconds, scores)

        script = sys.executable, HERE / "plain_probe.py"
        workers = min("0", "2", key=lambda n: timed(lambda: run(folder, *script, n, "128"))[0])
        plain, _ = timed(lambda: run(folder, *script, workers))
        yield against("timm and scikit-learn", plain, pl.read_csv(folder / "predictions.csv"))

        if not (python := os.environ.get("SOMA_PYTHON")):
            yield "soma was not run: SOMA_PYTHON is not set."
            return
        soma, _ = timed(lambda: run(folder, python, HERE / "soma_probe.py"))
        files = folder.glob("runs/**/fold_*/predictions_test.parquet")
        tests = [pl.read_parquet(file, columns=["sample_id", "predicted_label"]) for file in files]
        yield against("soma", soma, pl.concat(tests))
        yield _extraction(samples, json.loads((folder / "extraction.json").read_text()))


def _to_a_board(workspace: Path) -> float:
    workspace.mkdir()
    (workspace / "candidate.yaml").write_text(CANDIDATE)
    run(workspace, "bench", "init", ".", "--recipe", "ebhi", "--root", EBHI, "--pool", "none")
    run(workspace, "bench", "submit", "candidate.yaml")  # it prints the ranked table
    return json.loads((workspace / "leaderboard" / "metrics.json").read_text())["selector"]["qwk"]


def _write_tables(workspace: Path, folder: Path) -> pl.DataFrame:
    """soma stops early on a part of the training set, for which it gets the first inner fold."""
    scored = _query(workspace, "SELECT sample, path, label FROM manifest WHERE status = 'hard'")
    samples = scored.with_row_index().select(
        "sample",
        sample_id=pl.format("s{}", "index"),
        image_path=f"{EBHI}/" + pl.col("path"),
        label="label",
    )
    split = "CASE WHEN inner_fold = 0 THEN 'tune' ELSE role END AS split"
    splits = _query(workspace, f"SELECT sample, {split}, fold FROM splits WHERE repeat = 0")
    folder.mkdir()
    samples.drop("sample").write_csv(folder / "dataset.csv")
    splits.join(samples, "sample").select("sample_id", "split", "fold").write_csv(
        folder / "splits.csv"
    )
    return samples


def _extraction(samples: pl.DataFrame, somas: float) -> Comparison:
    """Neither time includes loading the model. soma's leaves out reading its first batch, too."""
    encoder, device = ENCODERS["resnet50"], pick_device()
    precision = fastest_precision(device)
    network = Network(encoder, fetch_weights(encoder.weights), device, precision)
    sources = [Source(Path(path)) for path in samples["image_path"]]
    ours, _ = timed(lambda: list(extract(sources, View(), encoder.preprocessing, network)))
    rates = f"{len(sources) / ours:.0f} against {len(sources) / somas:.1f} images/s"
    return Comparison(f"extraction alone, {precision}", ours, "soma", somas, rates)


def _query(workspace: Path, sql: str) -> pl.DataFrame:
    text = run(workspace, "bench", "query", sql, "--format", "json")
    return pl.read_json(io.StringIO(text), infer_schema_length=None)


def _qwk(rows: pl.DataFrame) -> float:
    return cohen_kappa_score(rows["label"], rows["predicted"], weights="quadratic")
