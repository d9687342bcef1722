import csv
from collections import Counter

import numpy as np
import pytest

from bench.cohort.demo.drawing import draw_field
from bench.cohort.demo.plan import plan_cohort
from bench.cohort.manifest import build_manifest
from bench.cohort.recipes import recipe_rows
from bench.spec.params import Cohort
from tests.support import SHARED, Shell, needs_real_data, noise_image


def manifest_of(recipe, paths):
    manifest = build_manifest(recipe_rows(recipe, paths), Cohort(recipe=recipe, root="r"))
    return manifest.rows_by_key("path", named=True, unique=True)


@pytest.mark.parametrize(
    ("name", "field", "allowed", "status"),
    [
        ("OCP1_3_top_09_count90-100.tif", "OCP1_3_top_9", [2], "hard"),
        ("OCP1_Botton3_count20-30.PNG", "OCP1_bottom_3", [0, 1], "partial"),
        ("OCP1_bottomcount12-20.png", "OCP1_bottom", [0], "hard"),
        ("OCP1_TOP_2sigs_count12-20_100-150.tif", "OCP1_top", [0, 2], "partial"),
        ("OCP1_top_1_count100-150,150+NOTE.tif", "OCP1_top_1", [2], "hard"),
        ("OCP1_top_1_difFocus_count150+_2.tif", "OCP1_top_1", [2], "hard"),
        ("OCP1_top_1_count150+_Ki67_20x.tif", "OCP1_top_1", [], "excluded"),
        ("OCP1_top_1_difFocus.tif", "OCP1_top_1", [], "excluded"),
        ("holiday.png", None, [], "excluded"),
        ("metadata.csv", None, [], "excluded"),
    ],
)
def test_tp53_names(name, field, allowed, status):
    row = manifest_of("tp53", [name])[name]
    assert (row["field"], row["allowed"], row["status"]) == (field, allowed, status)
    assert bool(row["reason"]) == (status != "hard")


def test_ebhi_masks_and_unordered_classes_are_listed_with_reasons():
    paths = [
        "High-grade IN/image/GTxc12-1.png",
        "High-grade IN/label/GTxc12-1.png",
        "Polyp/image/GT12-2.png",
    ]
    image, mask, polyp = map(manifest_of("ebhi", paths).get, paths)
    assert (image["status"], image["label"], image["patient"]) == ("hard", 2, "12")
    assert (mask["status"], mask["reason"]) == ("excluded", "a segmentation mask")
    assert polyp["status"] == "excluded"
    assert "Polyp" in polyp["reason"]


@needs_real_data
def test_the_real_tp53_names_give_the_studys_counts(tmp_path):
    with (SHARED / "tp53" / "file_names.csv").open() as listed:
        for seed, row in enumerate(csv.DictReader(listed)):
            noise_image(tmp_path / row["filename"], seed)
    shell = Shell(tmp_path / "study")  # inside the folder of images
    Shell(tmp_path).bench("init", "study", "--recipe", "tp53", "--root", ".", "--pool", "none")
    shell.repro()
    rows = shell.query("FROM manifest")

    def tally(chosen):
        return len(chosen), len({row["patient"] for row in chosen})

    hard = [row for row in rows if row["status"] == "hard"]
    assert tally(rows) == (297, 78)
    assert Counter(row["status"] for row in rows) == {
        "hard": 113,
        "partial": 28,
        "view": 16,
        "excluded": 140,
    }
    assert sum(row["canonical"] for row in rows) == 141
    assert tally(hard) == (113, 67)
    by_class = [tally([row for row in hard if row["label"] == k]) for k in range(3)]
    assert by_class == [(59, 44), (24, 22), (30, 21)]
    partial = Counter(tuple(row["allowed"]) for row in rows if row["status"] == "partial")
    assert partial == {(0, 1): 24, (1, 2): 3, (0, 2): 1}
    fields = Counter((row["patient"], row["field"]) for row in rows if row["status"] != "excluded")
    assert len(fields) == 141
    assert sum(n * (n - 1) // 2 for n in fields.values()) == 39
    assert len({patient for (patient, _), n in fields.items() if n > 1}) == 5
    assert len(shell.query("FROM splits WHERE role = 'test'")) == 339
    assert shell.repro() == ["inventory"]


def test_the_demos_names_hold_its_true_counts():
    pictures = plan_cohort(0)
    manifest = manifest_of("demo", [picture.name for picture in pictures])
    statuses = Counter(row["status"] for row in manifest.values())
    assert statuses["hard"] + statuses["partial"] == 140
    assert statuses["partial"] > 10 and statuses["view"] > 4 and not statuses["excluded"]
    assert len({row["patient"] for row in manifest.values()}) == 70
    for picture in pictures:
        assert "synthetic" in picture.name
        if not picture.defocus:
            assert (picture.count > 20) + (picture.count > 80) in manifest[picture.name]["allowed"]
    assert pictures == plan_cohort(0) != plan_cohort(1)


def test_the_demos_brown_area_follows_the_count():
    pictures = plan_cohort(0)[:20]
    fields = [np.asarray(draw_field(picture), int) for picture in pictures]
    brown = [(field[..., 0] - field[..., 2] > 25).sum() for field in fields]
    assert np.corrcoef(brown, [picture.count for picture in pictures])[0, 1] > 0.85
    assert np.array_equal(fields[0], draw_field(pictures[0]))
