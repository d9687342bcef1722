import json
from collections import Counter

import pytest

from bench.cohort.manifest import build_manifest
from bench.cohort.recipes import TABLE_RECIPES
from bench.spec.errors import BenchError
from bench.spec.params import Cohort
from tests.support import SHARED, Shell, needs_real_data, noise_image

TRAIN = (
    "image_id,label,image_width,image_height,is_tma\n"
    "4,HGSC,23785,20008,False\n66,LGSC,48871,48195,False\n91,HGSC,3388,3388,True\n"
)


def manifest_of(recipe, table, paths, **settings):
    cohort = Cohort(recipe=recipe, root="r", **settings)
    return build_manifest(TABLE_RECIPES[recipe].read_rows(table, paths, cohort), cohort)


def test_ubc_ocean_leaves_out_microarrays_and_takes_no_mask_for_a_slide(tmp_path):
    table = tmp_path / "train.csv"
    table.write_text(TRAIN)
    paths = ["masks/4.png", "train_images/4.png", "train_images/91.png", "test_images/66.png"]
    columns = "sample", "patient", "path", "label", "status"
    assert manifest_of("ubc-ocean", table, paths).select(columns).rows() == [
        ("4", "4", "train_images/4.png", 2, "hard"),
        ("66", "66", None, 3, "hard"),
        ("91", "91", "train_images/91.png", None, "excluded"),
    ]
    assert set(manifest_of("ubc-ocean", table, paths, keep_tma=True)["status"]) == {"hard"}
    table.write_text(TRAIN.replace("True", "maybe"))
    with pytest.raises(BenchError, match='row 4: is_tma "maybe"'):
        manifest_of("ubc-ocean", table, paths)


def test_ubc_ocean_starts_with_the_studys_sampling_and_says_what_a_patient_is(tmp_path):
    (tmp_path / "train.csv").write_text(TRAIN)
    for number in (4, 66):
        noise_image(tmp_path / f"train_images/{number}.png", number)
    shell = Shell(tmp_path)
    said = shell.bench("init", ".", "--recipe", "ubc-ocean", "--root", ".").stderr
    assert "one image counts as one patient" in said
    registry = json.loads((tmp_path / "leaderboard/registry.json").read_text())
    [features] = registry["feature_sets"].values()
    assert (features["view"]["max_tiles"], features["view"]["mpp"]) == (50, "native")
    assert {each["definition"]["head"] for each in registry["candidates"].values()} == {"softmax"}
    shell.bench("withdraw", "resnet18-tiles-attention", "--purge")
    shell.bench("withdraw", "resnet18-tiles-softmax", "--purge")
    assert "one image counts as one patient" in shell.run("dvc", "repro", "manifest").stderr
    (tmp_path / "train_images").rename(tmp_path / ".elsewhere")
    assert shell.repro("manifest") == ["inventory"]


@needs_real_data
def test_bracs_in_seven_classes_with_slides_in_any_folder():
    table, slide = SHARED / "splits/bracs/BRACS.xlsx", "test/Group_BT/Type_PB/BRACS_264.svs"
    manifest = manifest_of("bracs", table, [slide, "features/BRACS_265.h5", "BRACS_280.png"])
    assert manifest.drop_nulls("path").select("sample", "path", "patient").rows() == [
        ("BRACS_264", slide, "85")
    ]
    counts = Counter(manifest["label"])
    assert [counts[k] for k in range(7)] == [44, 147, 74, 41, 48, 61, 132]
    with pytest.raises(BenchError, match="both named"):
        manifest_of("bracs", table, [slide, "BRACS_264.svs"])


@needs_real_data
def test_bracs_in_three_classes_needs_no_slides(tmp_path):
    shell, root = Shell(tmp_path), SHARED / "splits/bracs"
    shell.bench("init", ".", "--recipe", "bracs", "--root", root, "--classes", "BT,AT,MT")
    shell.repro("splits")
    rows = shell.query("FROM manifest")
    assert Counter(row["label"] for row in rows) == {0: 265, 1: 89, 2: 193}
    assert len({row["patient"] for row in rows}) == 189
