import hashlib
import json
import shutil
import sys

import pytest

from bench.exports import folder as folders
from bench.exports.storing import Export
from bench.features.catalogue import ENCODERS
from bench.spec.errors import BenchError
from tests.exports.export_support import call, refusal, rows

FILES = ["README.md", "export.json", "member-1.safetensors", "model.json", "training.json"]


@pytest.fixture
def copy(model, tmp_path):
    return shutil.copytree(model, tmp_path / "copy")


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def rewrite(folder, change):
    """As someone would who also mends the hash."""
    about, index = (json.loads((folder / n).read_text()) for n in ("model.json", "export.json"))
    change(about)
    (folder / "model.json").write_text(json.dumps(about))
    index["files"]["model.json"] = hashlib.sha256(json.dumps(about).encode()).hexdigest()
    (folder / "export.json").write_text(json.dumps(index))


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("harm", ["cut", "changed", "lost"])
def test_damage_to_any_file_is_refused(copy, new, name, harm):
    assert sorted(file.name for file in copy.iterdir()) == FILES
    content = bytearray((copy / name).read_bytes())
    content[-20] ^= 1
    (copy / name).write_bytes(content[:40] if harm == "cut" else content)
    if harm == "lost":
        (copy / name).unlink()
    assert "is damaged" in refusal(new, "predict", copy, "secret-whole", status=1)


@pytest.mark.parametrize(
    "change",
    [
        lambda about: about["feature_sets"][0].update(width=21),
        lambda about: about["members"][0].update(temperature=0),
        lambda about: about["members"][0].update(features=[1]),
        lambda about: about["classes"].append("another"),
        lambda about: about.update(members=None),
        lambda about: about.pop("feature_sets"),
    ],
)
def test_files_that_do_not_fit_together_are_refused(copy, change):
    rewrite(copy, change)
    with pytest.raises(BenchError, match="is damaged"):
        Export.load(copy)


def test_line_ends_that_git_changed_are_no_damage(model, copy, new):
    for file in (*copy.glob("*.json"), copy / "README.md"):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert rows(new, "predict", copy, "secret-whole") == rows(new, "predict", model, "secret-whole")


def test_a_newer_format_and_a_mere_folder_are_explained(copy, new):
    (copy / "export.json").write_text('{"kind": "foldwise export", "foldwise_format": 99}')
    assert "from a newer Foldwise" in refusal(new, "predict", copy, "secret-whole", status=1)
    assert "is no export" in refusal(new, "predict", "secret-whole", copy, status=2)


def test_code_that_an_export_names_is_not_imported_unasked(copy, new, monkeypatch):
    (new / "planted.py").write_text("Head = None")
    monkeypatch.syspath_prepend(new)
    rewrite(copy, lambda about: about["members"][0]["candidate"].update(head="planted:Head"))
    assert "not to be imported" in refusal(new, "predict", copy, "secret-whole", status=1)
    pin = {"sha256": "0" * 64, "installed": True, "kind": "link"}
    rewrite(copy, lambda about: about["members"][0]["candidate"].update(head_pin=pin))
    error = refusal(new, "predict", copy, "secret-whole", status=2)
    assert "planted:Head" in error and "--trust-code" in error
    assert "planted" not in sys.modules


@pytest.mark.parametrize(
    "encoder",
    [
        {"architecture": "local-dir:elsewhere", "arguments": {}},
        {"architecture": "resnet18", "arguments": {"checkpoint_path": "other.pkl"}},
    ],
)
def test_an_export_cannot_make_timm_load_other_files(copy, new, encoder):
    record = {"kind": "encoder", "width": 20, "view": "whole", "precision": "float32"}
    record |= {"local_weights": False, "encoder": ENCODERS["resnet18"].model_dump() | encoder}
    rewrite(copy, lambda about: about.update(feature_sets=[record]))
    assert "--trust-code" in refusal(new, "predict", copy, "secret-whole", status=2)


def test_nothing_but_an_earlier_export_is_replaced_and_only_when_asked(trained, copy, new):
    def untouched(target, *options):
        before = contents(copy.parent)
        error = refusal(trained, "export", "both", "-o", target, *options, status=2)
        assert contents(copy.parent) == before
        return error

    assert "--force" in untouched(copy)
    for target in (new, new / "labels.csv"):
        assert "never replaced" in untouched(target, "--force")
    assert "written to" in untouched(new / "labels.csv/model")
    (copy / "notes.txt").write_text("mine")
    assert "notes.txt" in untouched(copy, "--force")
    (copy / "README.md").unlink()
    (copy / "README.md").mkdir()
    (copy / "notes.txt").rename(copy / "README.md/notes.txt")
    assert "README.md" in untouched(copy, "--force")

    shutil.rmtree(copy / "README.md")
    call(trained, "export", "both", "-o", copy, "--force")
    assert Export.load(copy).description.name == "both"
    assert sorted(each.name for each in copy.parent.iterdir()) == ["copy", "new"]


def test_an_interrupted_write_keeps_the_earlier_export(copy, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = contents(copy.parent)
    monkeypatch.setattr(folders, "check_destination", interrupt)
    with pytest.raises(KeyboardInterrupt):
        folders.write_folder(copy, {"model.json": b"{}"}, replace=True)
    assert contents(copy.parent) == before


def test_system_litter_does_not_stand_in_the_way(copy, tmp_path):
    (empty := tmp_path / "empty").mkdir()
    for folder, replace in ((copy, True), (empty, False)):
        for name in (".DS_Store", "._model.json", "thumbs.db"):
            (folder / name).touch()
        folders.write_folder(folder, {"model.json": b"{}"}, replace)
        assert folders.read_folder(folder) == {"model.json": b"{}"}
