import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file

from tests.exports.export_support import (
    assert_saved_equals_fitted,
    call,
    chances,
    refusal,
    rows,
    study,
)
from tests.exports.test_new_images import TWO_FOLDS, write_fields
from tests.support import Shell

LAB = """
import os
from pathlib import Path

import numpy as np

import bench

Path("imported").touch()


def colours(weights, power):
    mixing = np.load(weights)
    return lambda image: (np.asarray(image).mean((0, 1)) / 255) ** power @ mixing


class Halved(bench.Link):
    def log_probabilities(self, logits):
        return (logits / 2).log_softmax(-2)


class Prior:
    def fit(self, features, labels):
        self.share = float(os.environ.get("PRIOR_SHARE", labels.mean()))

    def predict_proba(self, features):
        return np.tile([1 - self.share, self.share], (len(features), 1))
"""
OWN = {"name": "lab:colours", "weights": "secret.npy", "options": {"power": 2}}
CANDIDATES = {
    "link": {"encoder": OWN, "head": "lab:Halved"},
    "forest": {
        "encoder": "hdab",
        "head": "sklearn.ensemble:ExtraTreesClassifier",
        "grid": {"n_estimators": [5], "min_samples_leaf": [2]},
    },
    "prior": {"encoder": "hdab", "head": "lab:Prior"},
}
TRUSTED = "--trust-code", "--weights", "secret.npy"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab") / "secret-study"
    (folder / "secret-code").mkdir(parents=True)
    write_fields(folder, range(12))
    (folder / "secret-code/lab.py").write_text(LAB)
    np.save(folder / "secret.npy", np.random.default_rng(0).normal(size=(3, 4)))
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder / "secret-code")
        return study(folder, "A,B", CANDIDATES, changes=TWO_FOLDS)


def test_an_own_encoder_and_link_travel_with_the_export_and_run_only_when_trusted(lab, tmp_path):
    fitted, found = assert_saved_equals_fitted(lab, "link", tmp_path / "m", lambda _: TRUSTED)
    assert "lab:Halved" in fitted.card and "--trust-code" in fitted.card
    assert not any(b"secret" in file.read_bytes() for file in (tmp_path / "m").iterdir())
    elsewhere, given = Shell(tmp_path), ("predict", "m", lab / "1.png")
    shutil.copy(lab / "secret.npy", tmp_path)
    assert "lab:colours" in elsewhere.bench(*given, status=2).stderr
    assert not (tmp_path / "imported").exists()
    np.testing.assert_allclose(chances(elsewhere.rows(*given, *TRUSTED)), chances(found[1:2]))
    assert (tmp_path / "imported").exists()

    assert "--weights PATH" in refusal(tmp_path, *given, "--trust-code", status=2)
    np.save(tmp_path / "secret.npy", np.ones((3, 4)))
    assert "not the weights" in refusal(tmp_path, *given, *TRUSTED, status=1)
    [source] = (tmp_path / "m").glob("code-*.json")
    source.write_text(source.read_text().replace("/ 2", "/ 3"))
    assert "is damaged" in refusal(tmp_path, *given, *TRUSTED, status=1)


def test_an_estimators_training_rows_leave_only_on_request(lab, tmp_path):
    error = refusal(lab, "export", "forest", "-o", tmp_path / "m", status=2)
    assert "--with-training-features" in error and not list(tmp_path.iterdir())
    fitted, _ = assert_saved_equals_fitted(lab, "forest", tmp_path / "m", lambda _: TRUSTED[:1])
    assert "holds every training sample's features and label" in fitted.card
    assert len(load_file(tmp_path / "m/member-1.safetensors")["features"]) == 12
    assert "--trust-code" in refusal(lab, "predict", tmp_path / "m", "0.png", status=2)


def test_a_procedure_that_chooses_an_estimator_is_refused_too(lab, tmp_path):
    call(lab, "export", "ensemble", "-o", tmp_path / "m", "--with-training-features")
    assert "ExtraTrees" in (tmp_path / "m/README.md").read_text()
    error = refusal(lab, "export", "ensemble", "-o", tmp_path / "other", status=2)
    assert "ensemble needs the estimator" in error


def test_an_estimator_that_fits_otherwise_elsewhere_is_refused(lab, tmp_path, monkeypatch):
    call(lab, "export", "prior", "-o", tmp_path / "m", "--with-training-features")
    given = lab, "predict", tmp_path / "m", "0.png", "--trust-code"
    np.testing.assert_allclose(chances(rows(*given)), 0.5)
    monkeypatch.setenv("PRIOR_SHARE", "0.6")
    assert "not the model that was exported" in refusal(*given, status=1)
