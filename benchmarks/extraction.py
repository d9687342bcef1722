"""Features from 224 px JPEG files on the CPU, against a timm DataLoader loop. Neither side's time
includes loading the model."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder

from bench.cohort.demo.drawing import draw_field
from bench.cohort.demo.plan import plan_cohort
from bench.compute.devices import fastest_precision
from bench.features.encoders import Encoder
from bench.features.extraction import extract
from bench.features.general_encoders import GENERAL_ENCODERS
from bench.features.hub import fetch_weights
from bench.features.network import Network
from bench.images.sources import Source
from bench.spec.view import View
from benchmarks.plain_extraction import usual_features, usual_transform
from benchmarks.timing import Comparison, timed

FIELDS = 64


def extraction() -> Iterator[Comparison]:
    cpu = torch.device("cpu")
    precision = fastest_precision(cpu)
    with tempfile.TemporaryDirectory() as folder:
        paths = _write_images(Path(folder))
        for encoder in GENERAL_ENCODERS:
            network = Network(encoder, fetch_weights(encoder.weights), cpu, precision)
            ours, features = timed(partial(_streamed, paths, encoder, network))
            model = timm.create_model(
                encoder.architecture, True, num_classes=0, **encoder.arguments
            )
            loop = partial(_plain, Path(folder), encoder, model.eval())
            theirs, plain = min(
                (timed(partial(loop, workers)) for workers in (0, 2)), key=lambda t: t[0]
            )
            cosine = torch.cosine_similarity(torch.tensor(features), plain).min()
            if cosine < 0.99:
                raise SystemExit(f"{encoder.name}: the features differ (cosine {cosine:.3f}).")
            task = f"{encoder.name}, {len(paths)} files, {precision}"
            yield Comparison(task, ours, "timm loop, batch 64", theirs, f"cosine ≥ {cosine:.4f}")


def _write_images(folder: Path) -> list[Path]:
    (folder / "all").mkdir()
    for number, picture in enumerate(plan_cohort(1)[:FIELDS]):
        field: Image.Image = draw_field(picture)
        for left in (0, 224, 448):
            field.crop((left, 0, left + 224, 224)).save(folder / f"all/{number:03}-{left:03}.jpg")
    return sorted(folder.glob("all/*"))


def _streamed(paths: list[Path], encoder: Encoder, network: Network) -> np.ndarray:
    entries = extract(map(Source, paths), View(), encoder.preprocessing, network)
    return np.concatenate([entry.features for _, entry in entries])


def _plain(folder: Path, encoder: Encoder, model: torch.nn.Module, workers: int) -> torch.Tensor:
    images = ImageFolder(folder, usual_transform(encoder))
    loader = DataLoader(images, batch_size=64, num_workers=workers)
    return usual_features(model, (batch for batch, _ in loader), torch.device("cpu"))
