import pytest
import torch

from bench.features.bag_files import read_bag
from bench.spec.errors import BenchError

BAG, CORNERS = torch.arange(6.0).reshape(2, 3), torch.tensor([[0, 0], [256, 0]])


@pytest.mark.parametrize(
    "content",
    [
        {"features": BAG, "coords": CORNERS, "label": torch.tensor(1.0), "slide": "a"},
        {"uni": BAG, "coords": CORNERS, "model": "uni"},
    ],
)
def test_a_dict_of_tensors_gives_its_features_and_corners(tmp_path, content):
    torch.save(content, tmp_path / "a.pt")
    features, corners, *_ = read_bag(tmp_path / "a.pt")
    assert (features.tolist(), corners.tolist()) == (BAG.tolist(), CORNERS.tolist())


@pytest.mark.parametrize("label", [torch.tensor([1]), torch.tensor([0.0, 1.0])])
def test_a_label_is_never_taken_for_the_features(tmp_path, label):
    torch.save({"features": BAG.tolist(), "label": label}, tmp_path / "a.pt")
    with pytest.raises(BenchError, match="`features` is no tensor"):
        read_bag(tmp_path / "a.pt")
