"""The usual loop: a DataLoader for each slide, transforms on the CPU, float16 on a GPU."""

from collections.abc import Callable, Iterable
from itertools import product
from pathlib import Path

import timm
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset

from bench.compute.threads import core_count
from bench.features.encoders import Encoder
from benchmarks.gpu_slides import TILE


class Tiles(Dataset):
    """It is told where the tissue is, which Foldwise has to find."""

    def __init__(self, path: Path, transform: Callable[[Image.Image], torch.Tensor]) -> None:
        import openslide

        self.transform, self.slide = transform, None if path.is_dir() else openslide.OpenSlide(path)
        if self.slide:
            starts = range(0, self.slide.dimensions[0], TILE)
            self.places = [(x, y) for y, x in product(starts, starts)]
        else:
            self.places = sorted(path.iterdir())

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, at: int) -> torch.Tensor:
        place = self.places[at]
        tile = self.slide.read_region(place, 0, (TILE, TILE)) if self.slide else Image.open(place)
        return self.transform(tile.convert("RGB"))


def usual_transform(encoder: Encoder) -> Callable[[Image.Image], torch.Tensor]:
    recipe = encoder.preprocessing
    return timm.data.create_transform(
        recipe.crop,
        interpolation=recipe.interpolation,
        crop_pct=recipe.crop / (recipe.resize + 0.5),
        mean=recipe.mean,
        std=recipe.std,
    )


def usual_features(
    model: torch.nn.Module, batches: Iterable[torch.Tensor], device: torch.device
) -> torch.Tensor:
    torch.set_num_threads(core_count())
    defaults = torch.backends.cudnn.flags(enabled=True)  # Foldwise asks for repeatable kernels
    half = torch.autocast("cuda", torch.float16, device.type == "cuda")
    with torch.inference_mode(), defaults, half:
        return torch.cat([model(x.to(device, non_blocking=True)).float().cpu() for x in batches])


def usual_loop(
    model: torch.nn.Module, encoder: Encoder, paths: list[Path], workers: int, batch: int
) -> torch.Tensor:
    """Saves each slide's features beside it, and returns the last one's."""
    device = next(model.parameters()).device
    for path in paths:
        tiles = Tiles(path, usual_transform(encoder))
        loader = DataLoader(tiles, batch, num_workers=workers, pin_memory=device.type == "cuda")
        features = usual_features(model, loader, device)
        torch.save(features, path.with_suffix(".pt"))
    return features
