import pytest

from bench.spec.candidate import Candidate
from bench.spec.errors import SettingsError
from bench.spec.settings_file import load_settings


def load(tmp_path, lines):
    (tmp_path / "c.yaml").write_text(f"name: a\nencoder: resnet18\nhead: coral\n{lines}\n")
    return load_settings(tmp_path / "c.yaml", Candidate)


@pytest.mark.parametrize(
    ("lines", "meant"),
    [
        ("finetne:", "finetune"),
        ("view: tiles\npooling: {name: attention, widht: }", "width"),
        ("solver: {name: minibatch, epocs: }", "epochs"),
        ("view: {name: wsi-p2p, max_tile: }", "max_tiles"),
        ("grid: {dropuot: }", "dropout"),
    ],
)
def test_a_misspelt_key_is_refused_even_without_a_value(tmp_path, lines, meant):
    with pytest.raises(SettingsError, match=f'Did you mean "{meant}"'):
        load(tmp_path, lines)


def test_a_known_key_without_a_value_takes_its_default(tmp_path):
    empty = "labels:\nview:\npooling:\nsolver: {name: , epochs: }\ngrid: {C: , dropout: }"
    assert load(tmp_path, empty) == load(tmp_path, "")
