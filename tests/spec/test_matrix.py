import pytest

from bench.spec.candidate import Candidate
from bench.spec.errors import SettingsError
from bench.spec.matrix import expand_matrix
from bench.spec.settings_file import check_settings


def test_a_matrix_makes_one_named_candidate_for_each_combination():
    matrix = {"encoder": ["resnet18", {"features": "runs/uni/"}], "head": ["softmax", "coral"]}
    cells = expand_matrix({"name": "try", "solver": "adamw", "matrix": matrix}, "f")
    names = ["try-resnet18-softmax", "try-resnet18-coral", "try-uni-softmax", "try-uni-coral"]
    assert [cell["name"] for cell in cells] == names
    assert cells[1] == {"name": names[1], "solver": "adamw", "encoder": "resnet18", "head": "coral"}
    assert (
        expand_matrix({"name": "{head} of {encoder}", "matrix": matrix}, "f")[0]["name"]
        == "softmax of resnet18"
    )
    assert expand_matrix({"matrix": matrix}, "f")[0]["name"] == "resnet18-softmax"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"matrix": ["softmax"]}, "give lists"),
        ({"matrix": {"head": []}}, "give lists"),
        ({"head": "corn", "matrix": {"head": ["coral"]}}, "once"),
        ({"matrix": {key: list("abcdefghij") for key in "abcdefghi"}}, "the most is 1,000"),
    ],
)
def test_a_wrong_matrix_is_refused(given, message):
    with pytest.raises(SettingsError, match=message):
        expand_matrix(given, "f")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"pooling": "gated-attention"}, "gated-attention needs tiles"),
        ({"pooling": "gated-attention", "view": "tiles", "solver": "exact"}, "cannot train"),
        ({"encoder": {"features": "f"}, "view": "whole+tiles"}, "whole: FOLDER"),
        ({"encoder": {"name": "hdab", "weights": "w"}}, "pretrained"),
        ({"solver": {"name": "exact", "epochs": 5}}, "exact has no option `epochs`"),
        ({"pooling": "clam-mb", "view": "tiles"}, "Use `head: softmax`"),
        ({"pooling": "clam", "view": "tiles"}, 'Did you mean "clam-sb"'),
        ({"pooling": {"name": "attention", "k": 9}, "view": "tiles"}, "no option `k`"),
        ({"pooling": {"name": "chowder", "top": 0, "bottom": 0}}, "keeps no tile"),
        ({"pooling": {"name": "transmil", "width": 100}}, "multiple"),
        ({"pooling": "chowder", "grid": {"hidden": [128, 64]}}, "its own brackets"),
        ({"pooling": "chowder", "grid": {"top": [0], "bottom": [0]}}, "keeps no tile"),
        ({"pooling": {"name": "chowder", "dropout": 0}, "grid": {"dropout": 0.5}}, "set twice"),
        ({"pooling": {"name": "mean", "k": 5}}, "no option `k`"),
        ({"encoder": {"features": "f"}, "view": "wsi-p2p"}, "already tiled"),
        ({"bag_size": 25}, "It goes under `solver`"),
        ({"grid": {"k": [1, 2]}}, '"k" is not one of'),
        ({"encoder": "hdab", "finetune": ""}, "needs a neural encoder"),
        ({"finetune": "yes", "solver": "exact"}, "minibatch solver"),
        ({"view": {"size": 512}}, "whole has no option `size`"),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(given, message):
    with pytest.raises(SettingsError, match=message):
        check_settings({"name": "a", "encoder": "uni", "head": "coral"} | given, Candidate, "f")


def test_values_that_would_share_a_name_are_numbered():
    cells = expand_matrix({"matrix": {"encoder": [{"features": "a/f"}, {"features": "b/f"}]}}, "f")
    assert [cell["name"] for cell in cells] == ["f-1", "f-2"]
