import pytest

from bench.spec.candidate import Candidate
from bench.spec.errors import SettingsError
from bench.spec.params import Params
from bench.spec.settings_file import load_settings

CANDIDATE = "name: a\nencoder: resnet18\nhead: coral\n"
TABLE = "cohort:\n  table: t.csv\n  classes: [S, M]\n"


def load(tmp_path, text, model):
    (tmp_path / "file.yaml").write_text(text)
    return load_settings(tmp_path / "file.yaml", model)


def test_names_stay_text_and_numbers_become_numbers(tmp_path):
    candidate = load(
        tmp_path, CANDIDATE.replace(": a", ": 007") + "grid: {C: 1e-5}\nview:\n", Candidate
    )
    assert (candidate.name, candidate.view.name) == ("007", "whole")
    assert [setting.C for setting in candidate.settings] == [1e-5]
    cohort = load(tmp_path, TABLE.replace("S, M", "01, null, no"), Params).cohort
    assert cohort.classes == ["01", "null", "no"]


def test_adamw_defaults_to_the_studys_grid(tmp_path):
    settings = load(tmp_path, CANDIDATE + "solver: adamw", Candidate).settings
    assert {(s.C, s.dropout) for s in settings} == {(c, d) for c in (0.1, 1, 10) for d in (0, 0.2)}


@pytest.mark.parametrize(
    "bands", ["{M: 21+, S: 12-20}", "[12-20, '>20']", "{S: [12, 20], M: [21, null]}"]
)
def test_bands_can_be_written_in_several_ways(tmp_path, bands):
    cohort = load(tmp_path, f"{TABLE}  bands: {bands}", Params).cohort
    assert cohort.band_intervals == [(12, 20), (21, float("inf"))]


@pytest.mark.parametrize(
    ("text", "model", "message"),
    [
        (CANDIDATE + "sovler: adamw", Candidate, 'line 4.*Did you mean "solver"'),
        (CANDIDATE + "grid: {C: [0]}", Candidate, "line 4: grid: C"),
        (CANDIDATE + "grid: {C: []}", Candidate, "line 4: grid: C"),
        (CANDIDATE + "grid: {C: [nan]}", Candidate, "line 4: grid: C"),
        (CANDIDATE + "grid: {dropout: [0.2]}", Candidate, "Add `solver: adamw`"),
        (CANDIDATE + "head: corn", Candidate, "line 4.*duplicate key"),
        (CANDIDATE + "\tview: tiles", Candidate, "line 4.*not valid YAML"),
        (CANDIDATE.replace(": a", ": Selector"), Candidate, "kept for a procedure"),
        ("name: a\n", Candidate, "(?s)encoder: this setting is required.*head: this"),
        ("- a list\n", Candidate, "key: value"),
        (TABLE + "protocol:\n  outer_folds: 1", Params, "line 5: protocol.outer_folds"),
        (TABLE + "statistics: {level: 95}", Params, "statistics.level.*less than 1"),
        (TABLE + "  bands: [1-20, 20+]", Params, "not overlap"),
        (TABLE.replace("M", "s"), Params, "two or more different"),
        ("cohort: {recipe: tp35}", Params, 'Did you mean "tp53"'),
        ("cohort: {recipe: ebhi}", Params, "needs `root`"),
    ],
)
def test_a_wrong_setting_is_named_with_its_file(tmp_path, text, model, message):
    with pytest.raises(SettingsError, match=message) as caught:
        load(tmp_path, text, model)
    assert "file.yaml" in str(caught.value)
