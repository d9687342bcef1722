"""Both views of 141 TIFFs of 3088×2076, the p53 study's shape, against a timm loop.

The loop is told which tiles to cut, and its rate is measured on every tenth field.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset

from bench.cohort.demo.drawing import draw_field
from bench.cohort.demo.plan import plan_cohort
from bench.compute.devices import fastest_precision, pick_device
from bench.compute.threads import core_count
from bench.features.catalogue import ENCODERS
from bench.features.checkpoints import load_model
from bench.features.extraction import extract
from bench.features.network import Network
from bench.images.sources import Source
from bench.images.tiles import cut_tile
from bench.spec.view import View
from benchmarks.plain_extraction import usual_features, usual_transform
from benchmarks.timing import Comparison, timed

FIELDS, WIDTH, HEIGHT = 141, 3088, 2076
ENCODER = ENCODERS["resnet18"]


class Fields(Dataset):
    def __init__(self, corners: dict[Path, np.ndarray]) -> None:
        self.fields, self.transform = list(corners.items()), usual_transform(ENCODER)

    def __len__(self) -> int:
        return len(self.fields)

    def __getitem__(self, at: int) -> torch.Tensor:
        path, corners = self.fields[at]
        image = Image.open(path).convert("RGB")
        tiles = [cut_tile(image, x, y, 224) for x, y in corners.tolist()]
        return torch.stack([self.transform(each) for each in (image, *tiles)])


def large_fields() -> Iterator[Comparison]:
    device = pick_device()
    precision = fastest_precision(device)
    network, model = Network(ENCODER, None, device, precision), load_model(ENCODER, None, device)
    network.encode(np.zeros((1, 224, 224, 3), np.uint8))
    usual_features(model, [torch.zeros(65, 3, 224, 224)], device)
    with tempfile.TemporaryDirectory() as folder:
        sources = [Source(path) for path in _write_fields(Path(folder))]
        both = extract(sources, View(name="whole+tiles"), ENCODER.preprocessing, network)
        ours, entries = timed(lambda: [entry for _, entry in both])
        step = 10 if device.type == "cpu" else 1
        wholes, tiles = entries[::2][::step], entries[1::2][::step]
        fields = Fields({s.path: t.corners for s, t in zip(sources[::step], tiles, strict=True)})
        loaders = [DataLoader(fields, None, num_workers=core_count() // n) for n in (1, 4)]
        trials = [timed(lambda each=each: usual_features(model, each, device)) for each in loaders]
    seconds, plain = min(trials, key=lambda trial: trial[0])
    own = np.concatenate(
        [each.features for pair in zip(wholes, tiles, strict=True) for each in pair]
    )
    cosine = torch.cosine_similarity(torch.tensor(own), plain).min()
    crops = sum(len(each.features) for each in entries)
    task = f"{FIELDS} fields, {crops:,} crops, {device.type}, {precision}"
    yield Comparison(task, ours, "timm loop", seconds * crops / len(own), f"cosine ≥ {cosine:.4f}")


def _write_fields(folder: Path) -> Iterator[Path]:
    drawn = np.asarray(draw_field(plan_cohort(1)[0]))
    mosaic = np.tile(drawn, (HEIGHT // len(drawn) + 1, WIDTH // drawn.shape[1] + 2, 1))
    for number in range(FIELDS):
        path = folder / f"{number}.tif"
        Image.fromarray(mosaic[:HEIGHT, number : number + WIDTH]).save(path)
        yield path
