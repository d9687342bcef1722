import shutil

import numpy as np
import polars as pl
import pytest

from bench.workspace.creation import pipeline_template
from tests.support import CHECKOUT, Shell, feature_workspace, noise_image

PREDICTIONS = "FROM predictions ORDER BY name, repeat, sample"


def test_the_checkouts_pipeline_is_the_one_that_init_writes():
    assert (CHECKOUT / "dvc.yaml").read_bytes() == pipeline_template()


@pytest.fixture
def pictured(tmp_path):
    shell = Shell(tmp_path / "study")
    lines = ["path,patient,label"]
    for number in range(24):
        noise_image(tmp_path / f"images/{number}, a+é.png", number)
        lines.append(f'"{number}, a+é.png",p{number},{"AB"[number % 2]}')
    (tmp_path / "images/labels.csv").write_text("\n".join(lines))
    Shell(tmp_path).bench(
        "init",
        "study",
        "--table",
        tmp_path / "images/labels.csv",
        "--classes",
        "A,B",
        "--pool",
        "none",
    )
    return shell


def test_one_replaced_image_is_the_only_one_encoded_again(pictured, tmp_path):
    (tmp_path / "tiny.yaml").write_text(
        "name: tiny\nencoder: timm:test_resnet.r160_in1k\nhead: corn"
    )
    assert "24 images to encode" in pictured.bench("submit", tmp_path / "tiny.yaml").stderr
    before = pictured.query(PREDICTIONS)
    provenance = {
        r["key"]: r["value"] for r in pictured.rows("show", "tiny", "--section", "provenance")
    }
    assert len(provenance["features.encoder.weights.revision"]) == 40

    noise_image(tmp_path / "images/3, a+é.png", 99)
    assert "out of date" in pictured.bench("leaderboard").stdout
    log = pictured.run("dvc", "repro").stderr
    assert "1 image to encode" in log and "23 cached" in log
    assert pictured.query(PREDICTIONS) != before
    assert "out of date" not in pictured.bench("leaderboard").stdout

    before = pictured.query(PREDICTIONS)
    pictured.run("git", "add", "--all")
    pictured.run("git", "commit", "--message", "Study")
    pictured.run("git", "clone", ".", tmp_path / "clone")
    clone = Shell(tmp_path / "clone")
    clone.repro()
    assert clone.query(PREDICTIONS) == before

    shutil.rmtree(tmp_path / "images")
    assert clone.repro() == ["inventory"]
    assert "rests on what was stored" in clone.bench("leaderboard").stdout
    assert clone.query(PREDICTIONS) == before
    clone.edit("params.yaml", "labels.csv", "lables.csv")
    assert "no such table" in clone.failed_repro()


def test_every_bad_row_is_named_in_one_run(pictured, tmp_path):
    images = Shell(tmp_path / "images")
    images.edit("labels.csv", ",p1,B", ",p1,C")
    images.edit("labels.csv", ",p2,", ",,")
    (images.folder / "3, a+é.png").unlink()
    (images.folder / "4, a+é.png").write_text("not an image")
    error = pictured.failed_repro()
    for part in ('3: label "C"', "4: the patient is missing", '5: image "3', '6: image "4'):
        assert f"labels.csv, row {part}" in error


def test_identical_pixels_join_patients_and_views_work_before_the_board(pictured, tmp_path):
    from PIL import Image

    Image.open(tmp_path / "images/0, a+é.png").save(tmp_path / "images/2, a+é.png", "TIFF")
    pictured.repro("manifest")
    assert len(pictured.query("FROM manifest WHERE component = 'p0'")) == 2
    assert (
        "ready: manifest, near_duplicates."
        in pictured.bench("query", "FROM splits", status=2).stderr
    )
    pictured.repro()
    statuses = {row["check"]: row["status"] for row in pictured.rows("audit")}
    assert (statuses["pixels"], statuses["duplicates"]) == ("pass", "warn")
    assert "no candidates yet" in pictured.bench("leaderboard").stdout


def test_a_crossing_in_the_stored_splits_stops_the_pipeline(evaluated):
    file = evaluated.folder / "store/splits.parquet"
    splits = pl.read_parquet(file.read_bytes())
    swapped = splits.with_columns(pl.col("sample").replace({"s.00": "s.06", "s.06": "s.00"}))
    with file.open("wb") as stored:
        swapped.write_parquet(stored)
    assert "fail" in evaluated.bench("audit", status=1).stdout
    evaluated.run("dvc", "commit", "--force", "splits")
    assert "the audit failed, patient" in evaluated.failed_repro()


def test_row_order_changes_nothing_below_the_manifest(tiny):
    table = tiny.folder / "labels.csv"
    header, *lines = table.read_text().splitlines()
    table.write_text("\n".join([header, *lines[::-1]]))
    assert tiny.repro() == ["inventory", "manifest", "board"]


def test_a_new_manifest_reruns_the_evaluations_even_on_the_same_folds(tiny):
    folds, table = tiny.query("FROM splits"), tiny.folder / "labels.csv"
    header, *lines = table.read_text().splitlines()
    table.write_text("\n".join([f"{header},site", *(f"{line},north" for line in lines)]))
    tiny.repro("manifest")
    assert "another manifest" in tiny.failed_repro("--single-item", "--force", "evaluate@given")
    assert {"splits", "evaluate@given", "evaluate@stain", "board"} <= set(tiny.repro())
    assert tiny.query("FROM splits") == folds


def test_a_board_that_is_out_of_date_says_so(tiny):
    tiny.bench("stage", "inventory")  # which notes the times of the copied files
    assert "out of date" not in tiny.bench("leaderboard").stdout
    for name, change in {
        "vectors": lambda: np.save(tiny.folder / "vectors/s0.npy", np.zeros(4)),
        "labels.csv": lambda: tiny.edit("labels.csv", ",p1,G2", ",p1,G3"),
        "params.yaml": lambda: tiny.edit("params.yaml", "replicates: 200", "replicates: 300"),
        "registry.json": lambda: tiny.bench("submit", "--no-run", "late.yaml"),
    }.items():
        change()
        assert name in tiny.bench("leaderboard", "--format", "json").stderr
        tiny.bench("stage", "inventory")
        assert name in tiny.bench("leaderboard").stdout.partition("out of date")[2]
    tiny.bench("repro")
    assert "out of date" not in tiny.bench("leaderboard").stdout


def test_results_of_old_and_new_splits_are_never_mixed(tiny):
    tiny.edit("params.yaml", "repeats: 1", "repeats: 2")
    tiny.repro("evaluate@given")
    assert tiny.query("SELECT DISTINCT name FROM predictions") == [{"name": "given"}]
    assert "stain: its results are missing or out of date" in tiny.failed_repro("-s", "board")


def test_init_keeps_an_existing_workspace_and_reports_nothing(tmp_path):
    shell = feature_workspace(tmp_path)
    assert "already exists" in shell.bench("init", ".", status=2).stderr
    assert shell.run("dvc", "config", "core.analytics").stdout.strip() == "false"
    assert Shell(tmp_path / "weak").rows("candidates") == []
    shell.bench("init", "nested")
    assert not (tmp_path / "nested/.git").exists()
    assert len(Shell(tmp_path / "nested").rows("candidates")) == 7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--table", "t.csv"], "--classes"),
        (["--table", "t.csv", "--classes", "A,B"], "no such table"),
        (["--recipe", "ebhi", "--root", "nowhere"], "no folder"),
        (["--root", "."], "--recipe or --table"),
        (["--pool", "deep"], "starter"),
    ],
)
def test_a_wrong_init_leaves_nothing_behind(tmp_path, options, message):
    assert message in Shell(tmp_path).bench("init", "new", *options, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_a_copied_project_reads_its_own_table(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/labels.csv").write_text("sample,patient,label\ns,p,A\n")
    Shell(tmp_path / "a").bench("init", "study", "--table", "labels.csv", "--classes", "A,B")
    copy = Shell(shutil.copytree(tmp_path / "a", tmp_path / "b") / "study")
    copy.edit("../labels.csv", "p,A", "p,B")
    copy.repro("manifest")
    assert copy.query("SELECT label FROM manifest") == [{"label": 1}]


def test_a_workspace_among_its_images_does_not_list_its_own_files(tmp_path):
    noise_image(tmp_path / "OCP1_top_count12-20.png", 0)
    noise_image(tmp_path / "OCP2_top_count12-20.png", 1)
    (tmp_path / "patients.csv").write_text("ID;age\nocp1;60\nOCP61;70\n")
    shell, patients = Shell(tmp_path), ("--patients", "patients.csv", "--column", "patient=ID")
    shell.bench("init", ".", "--recipe", "tp53", "--root", ".", "--pool", "none", *patients)
    shell.repro("manifest")
    rows = shell.query("SELECT patient, status, patient_listed, reason FROM manifest")
    assert [list(row.values()) for row in rows] == [
        ["OCP1", "hard", True, None],
        ["OCP2", "hard", False, "its patient is not in the table of patients"],
        ["OCP61", "excluded", True, "in the table of patients, but has no images"],
    ]
    (tmp_path / "candidate.yaml").write_text("name: a")
    assert shell.repro("manifest") == ["inventory"]
