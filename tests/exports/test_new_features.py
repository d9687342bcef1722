import csv
import json
import shutil

import h5py
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import cohen_kappa_score, log_loss

from bench.exports.marks import Marks, bag_digests
from bench.exports.outlines import Outlines
from tests.exports.conftest import CLASSES
from tests.exports.export_support import attempt, call, chances, edit, refusal, rows
from tests.support import Shell

TABLE = "labels.csv", "--features", "secret-whole"


def test_the_real_commands_export_and_validate_as_bench_score_does(evaluated, tmp_path):
    evaluated.bench("export", "selector", "-o", tmp_path / "model")
    shutil.rmtree(evaluated.folder)
    random, lines = np.random.default_rng(1), ["File;Case ID;Grade"]
    for at in range(30):
        np.save(tmp_path / f"{at}.npy", random.normal(at // 2 % 3, 1, 6))
        lines.append(f"{at}.npy;q{at // 2};g{at // 2 % 3 + 1}")
    (tmp_path / "new.csv").write_text("\n".join(lines), "utf-16")
    columns = [f"--column={each}" for each in ("path=File", "patient=Case ID", "label=Grade")]
    shell = Shell(tmp_path)
    scores = shell.rows("predict", "model", "new.csv", *columns, "-o", "out.csv")
    assert scores == rows(tmp_path, "score", "out.csv", "--classes", "G1,G2,G3")
    saved, values = pl.read_csv(tmp_path / "out.csv"), {r["metric"]: r["value"] for r in scores}
    qwk = cohen_kappa_score(saved["label"], saved["predicted"], weights="quadratic")
    assert values["qwk"] == pytest.approx(qwk) and qwk > 0.6
    assert values["nll"] == pytest.approx(log_loss(saved["label"], saved[:, -3:].to_numpy()))


def test_files_folders_parquet_and_tables_give_the_same(model, new):
    expected = rows(new, "predict", model, "secret-whole")
    assert len(expected) == 24 and not any(row["in_training"] for row in expected)
    vectors = [np.load(new / row["sample"]) for row in expected]
    with h5py.File(new / "one.h5", "w") as file:
        file["features"] = vectors[3][None]
    ids = [f"=newslide.{at:03}" for at in range(24)]
    pl.DataFrame({"sample": ids, "features": np.array(vectors)}).write_parquet(new / "all.parquet")
    (new / "ids.csv").write_text("\n".join(["sample", *ids[::-1]]))
    for given, order in (
        (["one.h5", expected[0]["sample"]], [3, 0]),
        (["all.parquet"], slice(None)),
        ([*TABLE, "--no-score"], slice(None)),
        (["ids.csv", "--features", "all.parquet"], slice(None, None, -1)),
    ):
        found = rows(new, "predict", model, *given)
        np.testing.assert_allclose(chances(found), chances(expected)[order], atol=1e-6)


def test_a_bad_file_costs_no_other_prediction_and_forbids_a_score(model, new):
    faults = {"000": np.ones(21), "001": np.full(20, np.nan), "002": np.ones((2, 20))}
    for number, bag in faults.items():
        np.save(new / f"secret-whole/=newslide.{number}.npy", bag)
    (new / "secret-whole/=newslide.003.npy").write_text("no array")
    for given in (["secret-whole", "absent.npy"], TABLE):
        result = attempt(new, "predict", model, *given, "--format", "json")
        assert result.status == 1 and len(chances(json.loads(result.stdout))[:, 0]) == 20
        assert all(f"slide.00{n}" in result.error for n in range(4))
        assert "21 values" in result.error and "2 vectors" in result.error
    assert "Nothing was scored" in result.stderr


@pytest.mark.parametrize("patient", ["oldcase-007", " OldCase-7", "old case-0007"])
def test_a_training_patient_is_never_scored_as_external(model, new, patient):
    everyone = rows(new, "predict", model, *TABLE)
    edit(new / "labels.csv", {"=newcase-002": patient})
    result = attempt(new, "predict", model, *TABLE, "-o", "out.csv")
    assert result.status == 1 and not result.stdout and not (new / "out.csv").exists()
    assert "2 of 24 samples" in result.error and "row 6" in result.error
    said = call(new, "predict", model, *TABLE, "--leave-out-seen").stdout
    assert "21 rows, 11 patients" in said and "2 samples of 1 patient" in said
    others = rows(new, "predict", model, *TABLE, "--other-patients")
    assert [row["value"] for row in others] == pytest.approx([row["value"] for row in everyone])


def test_training_features_under_new_ids_give_their_patient_away(trained, model, new):
    old = np.load(trained / "secret-whole/oldslide.010.npy")
    np.save(new / "secret-whole/=newslide.004.npy", old.astype(np.float16))
    for options in ([], ["--other-patients"]):
        error = refusal(new, "predict", model, *TABLE, *options, status=1)
        assert "the features were in training" in error and "another sample of this" in error
    call(new, "predict", model, *TABLE, "--leave-out-seen", "-o", "out.csv")
    kept = set(pl.read_csv(new / "out.csv")["patient"])
    assert len(kept) == 11 and "'=newcase-002" not in kept

    edit(new / "labels.csv", {"=newcase-002": "oldcase-005"})
    assert "cannot hold" in refusal(new, "predict", model, *TABLE, "--other-patients", status=2)
    assert "none is left" in refusal(
        trained, "predict", model, *TABLE, "--leave-out-seen", status=1
    )


def test_hashes_stay_as_earlier_exports_hold_them():
    """Otherwise those would silently stop recognising their training samples."""
    bag = np.arange(40.0).reshape(2, 20)
    assert bag_digests(bag[::-1]) == bag_digests(bag)
    marks = Marks.of("salt", ["Case 007"], bag_digests(bag), Outlines({}))
    starts = [each[:8] for each in (*marks.patients, *marks.contents)]
    assert starts == ["2c5445c4", "0cde33fb", "75c98b4a"]


def test_hostile_names_stay_text(trained, model, new):
    card = (model / "README.md").read_text()
    assert r"\<script\>\&'%" in card and r"\[bold\]" in card and "<script>" not in card
    assert "| Metric | Raw | Calibrated |\n| --- | --- | --- |\n" in card
    shutil.copy(new / "secret-whole/=newslide.000.npy", new / "@[red]\x1b[2J.npy")
    given = "predict", model, "@[red]\x1b[2J.npy"
    shown = call(new, *given, "-o", "out.csv").stdout
    assert "[red]" in shown and f"p_{CLASSES[2]}" in shown and "\x1b" not in shown
    assert "<script>" not in call(new, *given, "--format", "markdown").stdout
    call(new, "predict", model, *TABLE, "-o", "scored.csv")
    for name in ("out.csv", "scored.csv"):
        cells = [cell for line in csv.reader((new / name).open()) for cell in line]
        assert len(cells) > 10 and not any(cell.startswith(("=", "@")) for cell in cells)


@pytest.mark.parametrize(
    ("given", "status", "part"),
    [
        (["labels.csv"], 2, "--features FOLDER"),
        (["labels.csv", "--features", "other=secret-whole"], 2, '"other" is not one of exact'),
        (["labels.csv", "secret-whole"], 2, "one table alone"),
        (["secret-whole", "-o", "labels.csv"], 2, "exists"),
        (["secret-whole", "--weights", "labels.csv"], 2, "no pretrained encoder"),
        (["secret-whole", "--leave-out-seen"], 2, "go with a table"),
        ([*TABLE, "--column", "patient=case"], 2, 'no column "case"'),
        ([*TABLE, "--column", "label=site"], 1, 'row 2: label "site0"'),
        (["nobody.csv"], 2, 'need a "patient" column'),
        (["absent"], 1, "is not there"),
    ],
)
def test_wrong_use_is_explained(model, new, given, status, part):
    (new / "nobody.csv").write_text("sample,label\na,b")
    assert part in refusal(new, "predict", model, *given, status=status)
