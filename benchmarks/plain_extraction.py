"""The usual GPU loop: a DataLoader for each slide, transforms on the CPU, float16 autocast."""

from collections.abc import Callable
from itertools import product
from pathlib import Path

import timm
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset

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


def usual_loop(
    model: torch.nn.Module, encoder: Encoder, paths: list[Path], workers: int, batch: int
) -> torch.Tensor:
    """Saves each slide's features beside it, and returns the last one's."""
    recipe = encoder.preprocessing
    transform = timm.data.create_transform(
        recipe.crop,
        interpolation=recipe.interpolation,
        crop_pct=recipe.crop / (recipe.resize + 0.5),
        mean=recipe.mean,
        std=recipe.std,
    )
    for path in paths:
        loader = DataLoader(Tiles(path, transform), batch, num_workers=workers, pin_memory=True)
        with torch.inference_mode(), torch.autocast("cuda", torch.float16):
            features = torch.cat([model(x.cuda(non_blocking=True)).float().cpu() for x in loader])
        torch.save(features, path.with_suffix(".pt"))
    return features
