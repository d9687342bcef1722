import json
import shutil

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

from bench.exports import recipes
from bench.exports.outlines import Outlines
from bench.images.copies.signatures import signature_of
from bench.workspace.stages import features
from benchmarks.export import COHORT, four_fifths_and_the_rest
from benchmarks.planted_copies import marked, texture
from tests.exports.export_support import (
    SMALL,
    assert_saved_equals_fitted,
    attempt,
    call,
    chances,
    refusal,
    rows,
    study,
)
from tests.slide_support import section, write_pyramid
from tests.support import SHARED, Shell, needs_real_data

TINY, TILES = "test_resnet.r160_in1k", {"size": 48, "max_tiles": 2}
LOCAL = {"encoder": {"name": f"timm:{TINY}", "weights": "secret.safetensors"}}
TWO_FOLDS = SMALL | {"inner_folds: 3": "inner_folds: 2"}
CANDIDATES = {
    "hdab": {"encoder": "hdab", "head": "proportional-odds"},
    "both": LOCAL | {"view": {"name": "whole+tiles", **TILES}},
    "random": {"encoder": {"name": f"timm:{TINY}", "weights": "random"}},
    "tuned": LOCAL | {"finetune": {"augment": False}, "solver": {"epochs": 2, "batch": 4}},
}


def field(seed):
    pixels = np.array(texture(seed, 96))
    pixels[..., 2] //= 1 + seed % 2
    return Image.fromarray(pixels)


def write_fields(folder, seeds):
    for seed in seeds:
        field(seed).save(folder / f"{seed}.png")
    lines = [f"{seed}.png,p{seed},{'AB'[seed % 2]},0.5" for seed in seeds]
    (folder / "labels.csv").write_text("\n".join(["path,patient,label,mpp", *lines]))


def write_weights(file, seed):
    torch.manual_seed(seed)
    save_file(timm.create_model(TINY).state_dict(), file)


@pytest.fixture(scope="module")
def fields(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fields")
    write_fields(folder, range(12))
    write_weights(folder / "secret.safetensors", 0)
    return study(folder, "A,B", CANDIDATES, changes=TWO_FOLDS)


@pytest.fixture(scope="module")
def baseline(fields, tmp_path_factory):
    call(fields, "export", "hdab", "-o", folder := tmp_path_factory.mktemp("baseline"))
    return folder


@pytest.mark.parametrize("name", CANDIDATES)
def test_the_saved_model_is_the_fitted_one(fields, tmp_path, name):
    weights = ["--weights", "secret.safetensors"] * (name == "both")
    _, found = assert_saved_equals_fitted(fields, name, tmp_path, lambda _: weights, 1e-4)
    assert {row["in_training"] for row in found} == {"image"}
    assert np.ptp(chances(found)[:, 0]) > 1e-3
    assert not any(b"secret" in file.read_bytes() for file in tmp_path.iterdir())


def test_only_the_pinned_weights_are_taken(fields, tmp_path):
    call(fields, "export", "both", "-o", tmp_path / "m")
    write_weights(tmp_path / "other.safetensors", 1)
    given = tmp_path, "predict", "m", fields / "0.png"
    assert "--weights PATH" in refusal(*given, status=2)
    assert "not the weights" in refusal(*given, "--weights", "other.safetensors", status=1)
    (tmp_path / "download").mkdir()
    shutil.copy(fields / "secret.safetensors", tmp_path / "download/model.safetensors")
    assert len(rows(*given, "--weights", "download")) == 1


def test_a_model_of_bfloat16_features_predicts_where_there_is_none(tmp_path, monkeypatch):
    write_fields(tmp_path, range(12))
    monkeypatch.setattr(features, "precision_for_new_features", lambda: "bfloat16")
    study(tmp_path, "A,B", {"half": CANDIDATES["random"]}, changes=TWO_FOLDS)
    monkeypatch.setattr(recipes, "precision_for_new_features", lambda: "bfloat16")
    _, half = assert_saved_equals_fitted(tmp_path, "half", tmp_path / "m", tolerance=1e-4)
    monkeypatch.setattr(recipes, "precision_for_new_features", lambda: "float32")
    result = call(tmp_path, "predict", "m", "labels.csv", "--no-score", "--format", "json")
    assert "runs in float32" in result.stderr
    assert 0 < np.abs(chances(json.loads(result.stdout)) - chances(half)).max() < 0.05


def test_training_images_are_recognised_in_other_files(fields, baseline, tmp_path):
    write_fields(tmp_path, range(20, 30))
    assert "10 rows, 10 patients" in call(tmp_path, "predict", baseline, "labels.csv").stdout
    shutil.copy(fields / "0.png", tmp_path / "20.png")
    field(1).save(tmp_path / "21.png", "BMP")
    field(2).rotate(90).resize((150, 150)).save(tmp_path / "22.png", "JPEG", quality=60)
    assert "3 of 10 samples" in refusal(tmp_path, "predict", baseline, "labels.csv", status=1)
    signs = [row["in_training"] for row in rows(tmp_path, "predict", baseline, ".")]
    assert signs == ["image", "image", "near copy", *[None] * 7]


def test_a_shared_field_stop_makes_no_copies():
    faint = [texture(seed).point(lambda value: 200 + value // 5) for seed in range(40)]
    signed = [signature_of(marked(image, "field stop")) for image in faint]
    outlines = Outlines.of((str(at), each) for at, each in enumerate(signed[:20]))
    assert [outlines.have_copy(each) for each in signed] == [True] * 20 + [False] * 20


def test_unsuited_images_cost_no_others_and_stop_a_validation_early(baseline, tmp_path):
    write_fields(tmp_path, range(20, 24))
    (tmp_path / "20.png").write_text("no image")
    write_pyramid(tmp_path / "slide.tif", section(448, 448, (0, 0, 448, 448)), mpp=0.5)
    result = attempt(tmp_path, "predict", baseline, ".", "--format", "json")
    assert [row["sample"] for row in json.loads(result.stdout)] == ["21.png", "22.png", "23.png"]
    assert result.status == 1 and "20.png: " in result.error and "is a slide" in result.error
    result = attempt(tmp_path, "predict", baseline, "labels.csv")
    assert (result.status, result.stdout) == (1, "") and "row 2" in result.error
    coarse = tmp_path, "predict", baseline, "21.png", "--mpp", "2"
    assert "has 2 µm/px" in refusal(*coarse, status=1)
    assert len(rows(*coarse, "--any-scale")) == 1


def test_slides_are_tiled_at_the_training_scale(tmp_path):
    def tissue(n):
        return section(448, 224, (0, 0, 448, 224), n, (130, 80, 40) if n % 2 else (180, 110, 170))

    lines = ["path,patient,label"]
    for n in range(12):
        write_pyramid(tmp_path / f"{n}.tif", tissue(n), mpp=0.5)
        lines.append(f"{n}.tif,p{n},{'AB'[n % 2]}")
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    study(tmp_path, "A,B", {"tiles": {"encoder": "hdab", "view": "tiles"}}, changes=TWO_FOLDS)
    _, found = assert_saved_equals_fitted(tmp_path, "tiles", tmp_path / "m")

    write_pyramid(tmp_path / "fine.tif", tissue(1).repeat(2, 0).repeat(2, 1), mpp=0.25)
    write_pyramid(tmp_path / "renamed.tif", tissue(1), mpp=0.5, note="de-identified")
    write_pyramid(tmp_path / "unscaled.tif", tissue(1))
    Image.fromarray(tissue(1)).save(tmp_path / "flat.png")
    (tmp_path / "cut").mkdir()
    for x in (0, 224):
        Image.fromarray(tissue(1)[:, x : x + 224]).save(tmp_path / f"cut/x{x}_y0.png")
    again = rows(tmp_path, "predict", "m", "renamed.tif", "fine.tif")
    assert again[0]["in_training"] == "image"
    again += rows(tmp_path, "predict", "m", "unscaled.tif", "flat.png", "--mpp", "0.5")
    again += rows(tmp_path, "predict", "m", "cut", "--tiles", "--any-scale")
    np.testing.assert_allclose(chances(again), chances([found[1]] * 5), atol=0.02)
    error = refusal(tmp_path, "predict", "m", "unscaled.tif", "flat.png", status=1)
    assert "2 problems" in error and error.count("µm/px") >= 2


@needs_real_data
def test_four_fifths_of_ebhi_predict_the_rest_as_the_nested_estimate_says(tmp_path):
    kept, rest = four_fifths_and_the_rest(SHARED / "ebhi")
    kept.write_csv(tmp_path / "labels.csv")
    rest.write_csv(tmp_path / "rest.csv")
    root, candidates = ("--root", SHARED / "ebhi"), {"resnet18": {"encoder": "resnet18"}}
    study(tmp_path, ",".join(COHORT.classes), candidates, *root, changes={})
    call(tmp_path, "export", "selector", "-o", "model")
    nested = json.loads((tmp_path / "model/model.json").read_text())["estimate"]
    found = Shell(tmp_path).rows("predict", "model", "rest.csv", *root)[0]
    assert found["metric"] == nested["metric"] == "qwk"
    assert found["value"] == pytest.approx(nested["value"], abs=0.05)
