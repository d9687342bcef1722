import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from sklearn.calibration import calibration_curve
from sklearn.metrics import average_precision_score, roc_auc_score

from bench.compute.markdown_text import markdown_text
from bench.report import folder as folders
from bench.report.axes import Scale
from bench.report.curves import GRID, class_curves, learning_curves, reliability
from bench.report.drawing import text_width, wrapped
from bench.report.flow import cohort_flow
from bench.report.folder import LEDGER, write_report
from bench.report.latex import latex_text
from bench.report.privacy import public_flag, public_provenance, public_settings
from bench.spec.errors import SettingsError

NAMES = st.text("ab1 .)#+=-_*`[]<>&|$\\{}%^~!\"'", min_size=1, max_size=8).filter(str.strip)


def predictions_of(seed, digits):
    random = np.random.default_rng(seed)
    labels = np.tile(np.arange(60) % 3, 2)
    chances = random.dirichlet([1, 1, 1], 120) + 0.3 * np.eye(3)[labels]
    chances = (chances / 1.3).round(digits)
    columns = {"repeat": np.arange(120) // 60, "label": labels, "probabilities": chances.tolist()}
    return pl.DataFrame(columns), labels, chances


@pytest.mark.parametrize("digits", [1, 9])  # with and without ties
def test_the_curves_enclose_scikit_learns_areas(digits):
    table, labels, chances = predictions_of(0, digits)
    curves = class_curves(table)
    for k in range(3):
        for drawn, area in zip(curves, (roc_auc_score, average_precision_score), strict=True):
            own = [area(labels[at] == k, chances[at, k]) for at in (slice(60), slice(60, None))]
            assert np.trapezoid(drawn[k], GRID) == pytest.approx(np.mean(own), abs=0.003)


def test_the_reliability_diagram_is_scikit_learns():
    table, labels, chances = predictions_of(1, 9)
    accuracy, confidence = calibration_curve(chances.argmax(1) == labels, chances.max(1), n_bins=10)
    ours = reliability(table, "probabilities")
    assert np.allclose(ours.accuracy, accuracy) and np.allclose(ours.confidence, confidence)


def test_learning_curves_average_inner_fits_until_the_first_stops():
    rows = [(0, 0, 0, 1, 4.0, 5.0), (0, 0, 0, 2, 2.0, 3.0), (0, 0, 1, 1, 2.0, 1.0)]
    names = ["repeat", "fold", "inner_fold", "epoch", "training_loss", "validation_nll"]
    table = pl.DataFrame([*rows, (0, 0, None, 1, 99.0, None)], names, orient="row")
    assert learning_curves(table).rows() == [(1, 3.0, 3.0)]


@given(st.lists(st.sampled_from(["hard", "partial", "view", "excluded"])), st.integers(0, 1))
def test_the_flow_accounts_for_every_row(statuses, untested):
    statuses = ["hard", "hard", *statuses]
    ids = [str(at) for at in range(len(statuses))]
    manifest = pl.DataFrame({"sample": ids, "patient": ids, "status": statuses, "reason": statuses})
    tested = manifest.filter(status="hard")[untested:]
    flow, left = cohort_flow(manifest, tested), len(statuses)
    for step in flow:
        left -= sum(count for _, count in step.left_before)
        assert step.samples == left
    assert (flow[0].state, flow[-1].state, left) == ("found", "scored", len(tested))


@given(st.lists(st.floats(-1, 40), min_size=1, max_size=5))
def test_a_scale_holds_its_values_and_its_labels_differ(values):
    scale = Scale.around(values)
    assert all(-1e-6 <= scale.share(value) <= 1 + 1e-6 for value in values)
    assert [float(label) for _, label in scale.labelled()] == scale.ticks


@given(st.text("iW -_/細", max_size=80))
def test_wrapping_loses_nothing_and_fits(text):
    lines = wrapped(text, 60)
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert all(text_width(line.rstrip()) <= 60 + 11 for line in lines)


@given(NAMES | st.sampled_from(["# a", "1. a", "- a", "---", "12) a", "+"]))
def test_a_name_stays_text_in_markdown(name):
    tokens = MarkdownIt().parse(markdown_text(name.strip()))
    assert [token.type for token in tokens] == ["paragraph_open", "inline", "paragraph_close"]
    assert [(each.type, each.content) for each in tokens[1].children] == [("text", name.strip())]


@given(NAMES)
def test_a_name_leaves_no_latex_command_of_its_own(name):
    ours = r"\\text[a-z]+\{\}|\\texttt\{\\char34\}|\\[&%$#_{}]|\{[][*]?\}"
    assert not re.search(r"[\\{}$&#^_%~<>|\[\]]", re.sub(ours, "", latex_text(name)))


def test_what_is_not_known_to_be_public_is_withheld():
    assert "P17" not in public_flag("a new kind of flag about P17")
    assert public_settings('{"C": 1, "prior": "P17/a"}') == '{"C": 1, "prior": "a local file"}'
    kept = '{"svc.kernel": "rbf", "C": "0.5"}'
    assert public_settings(kept) == kept
    stored = {
        "candidate.grid.prior": '["P17.npy"]',
        "candidate.encoder.weights": "/home/P17/model.pt",
        "features.encoder.weights.path": "P17.pt",
        "features.encoder.name": "timm:local-dir:/home/P17",
        "features.encoder.weights.repository": "timm/resnet18.a1_in1k",
        "a.new.key": "P17",
    }
    rows = public_provenance([{"key": key, "value": value} for key, value in stored.items()])
    assert [row["value"] for row in rows] == [
        '["a local file"]',
        "a local file",
        "a local file",
        "timm/resnet18.a1_in1k",
    ]


def contents(folder):
    files = (each for each in folder.rglob("*") if each.is_file() and each.name != LEDGER)
    return {each.relative_to(folder).as_posix(): each.read_bytes() for each in files}


def test_old_files_go_and_a_users_files_stay(tmp_path):
    write_report(tmp_path, {"index.html": b"1", "a/old.svg": b"1", "a/edited.svg": b"", "b/c": b""})
    for name in ("a/edited.svg", "CNAME"):
        (tmp_path / name).write_bytes(b"mine")
    write_report(tmp_path, {"index.html": b"2"})
    expected = {"index.html": b"2", "a/edited.svg": b"mine", "CNAME": b"mine"}
    assert contents(tmp_path) == expected and not (tmp_path / "b").exists()
    for name in ("a/edited.svg", "CNAME", "CNAME/below", "a"):
        with pytest.raises(SettingsError, match="not written by `bench report`"):
            write_report(tmp_path, {"index.html": b"3", name: b"3"})
        assert contents(tmp_path) == expected


def test_an_interrupted_report_can_be_written_again(tmp_path, monkeypatch):
    def interrupted(path, content):
        path.write_bytes(content)
        raise KeyboardInterrupt

    write_report(tmp_path, {"a": b"1", "b": b"1"})
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(folders, "write_bytes", interrupted)
        write_report(tmp_path, {"a": b"2", "b": b"2"})
    write_report(tmp_path, {"b": b"3"})
    assert contents(tmp_path) == {"b": b"3"}
