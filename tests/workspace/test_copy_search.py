import shutil

import numpy as np
import pytest
from PIL import Image

from bench.cohort.rows import Row
from bench.images.copies import search
from bench.spec.params import Cohort
from bench.workspace.copy_audit import audit_copies
from bench.workspace.copy_search import search_copies
from bench.workspace.layout import Workspace
from benchmarks.planted_copies import combined, texture
from tests.support import Shell

SEARCHING = "for near-duplicates"


def draw_images(folder, count):
    """The last is a copy of the first."""
    folder.mkdir()
    for number in range(count - 1):
        texture(number).save(folder / f"{number}.jpg")
    combined(texture(0), np.random.default_rng(0)).save(folder / f"{count - 1}.jpg")


def components(shell):
    return shell.query("SELECT count(DISTINCT component) AS n FROM manifest")[0]["n"]


def test_a_copy_under_another_patient_is_joined_shown_and_kept(tmp_path):
    draw_images(tmp_path / "images", 24)
    lines = [f"{n}.jpg,p{n},{'AB'[n % 2]}" for n in range(24)]
    (tmp_path / "labels.csv").write_text("\n".join(["path,patient,label", *lines]))
    shell, options = Shell(tmp_path), ("--classes", "A,B", "--root", "images", "--pool", "none")
    shell.bench("init", ".", "--table", "labels.csv", *options)
    assert SEARCHING in shell.run("dvc", "repro", "splits").stderr
    assert components(shell) == 23
    [pair] = shell.query("FROM near_duplicates")
    assert {pair["patient"], pair["other_patient"], pair["status"]} == {"p0", "p23", "joined"}
    details = {row["check"]: row["detail"] for row in shell.rows("audit")}
    assert "p0 + p23 (near-duplicates)" in details["joined_patients"]
    sheet = "store/inventory/near-duplicates/sheet-1.png"
    assert f"1 across patients, kept together. See {sheet}" in details["similar_images"]
    assert Image.open(tmp_path / sheet).height > 224
    assert shell.repro("splits") == ["inventory"]

    shell.edit("labels.csv", "p1,B", "p1,A")
    shell.edit("params.yaml", "cohort:\n", "cohort:\n  near_duplicates: report\n")
    log = shell.run("dvc", "repro", "splits").stderr
    assert SEARCHING not in log and "NOT kept together" in log
    assert components(shell) == 24

    for gone in ("images", ".dvc/tmp/foldwise"):
        shutil.rmtree(tmp_path / gone)
    shell.edit("params.yaml", "near_duplicates: report", "near_duplicates: join")
    shell.repro("manifest")
    assert components(shell) == 23 and (tmp_path / sheet).exists()


@pytest.fixture
def small(tmp_path):
    draw_images(tmp_path / "images", 5)
    rows = [
        Row("", f"s{n}", f"{n}.jpg", f"p{n}", "A", kind="field", pixels=f"x{n}") for n in range(5)
    ]
    return Workspace(tmp_path), Cohort(table="t.csv", root="images", classes=["A", "B"]), rows


def test_a_new_image_is_the_only_one_read_for_the_search(small, monkeypatch):
    workspace, cohort, rows = small
    assert search_copies(workspace, cohort, rows[:2]) == []
    assert audit_copies(workspace).status == "pass"
    assert search_copies(workspace, cohort, rows[:2] + rows[3:]) == [("x0", "x4")]
    read, reader = [], search.read_named
    monkeypatch.setattr(search, "read_named", lambda path: read.append(path.name) or reader(path))
    assert search_copies(workspace, cohort, rows) == [("x0", "x4")]
    assert read == ["2.jpg"]


def test_a_dismissed_pair_is_not_joined_and_leaves_the_sheet(small):
    workspace, cohort, rows = small
    search_copies(workspace, cohort, rows)
    cohort = cohort.model_copy(update={"not_copies": [("s4", "s0")]})
    slide = Row("", "slide", "a.svs", "p9", "A", kind="slide", pixels="y")
    assert search_copies(workspace, cohort, [*rows, slide]) == []
    assert not list(workspace.copies.glob("*.png"))
    assert audit_copies(workspace).detail.endswith(
        "1 pair dismissed by cohort.not_copies; 1 slide checked for identical copies only"
    )


def test_images_that_were_never_searched_do_not_pass(small):
    workspace, cohort, rows = small
    shutil.rmtree(workspace.root / "images")
    assert search_copies(workspace, cohort, rows) == []
    check = audit_copies(workspace)
    assert check.status == "warn" and "not searched" in check.detail
