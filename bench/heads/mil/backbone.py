"""An encoder that trains with its head: the WSI-P2P study's online extractor."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from timm.models import group_parameters
from torch import Tensor, nn
from torchvision.transforms import v2

from bench.compute.devices import GLOBAL_RANDOM
from bench.features.checkpoints import load_model
from bench.features.encoders import Encoder, Preprocessing
from bench.features.hub import weights_file
from bench.features.models import Model
from bench.spec.candidate import FineTuning

# The last block to open does so this far through training.
ALL_OPEN_AT = 0.5
TILES_AT_ONCE = 16


class Backbone(nn.Module):
    """Bytes `[tiles, side × side × 3]` to features `[tiles, width]`, each tile's normalised."""

    def __init__(self, model: Model, recipe: Preprocessing, options: FineTuning) -> None:
        super().__init__()
        self.model = model.eval().requires_grad_(False)
        self._side, self._random = recipe.crop, torch.Generator()
        self._augment = _augmentation(recipe.crop) if options.augment else None
        self._normalise = v2.Normalize(*([255 * v for v in n] for n in (recipe.mean, recipe.std)))
        blocks = _blocks_from_the_top(self.model)
        self._blocks = blocks if options.unfreeze == "all" else blocks[: options.unfreeze]
        blank = next(model.parameters()).new_zeros(1, 3, recipe.crop, recipe.crop)
        self.width: int = self.model(blank).shape[1]

    def train(self, mode: bool = True) -> "Backbone":
        """Batch norms keep their pretrained statistics: a pass of one bag would bias them."""
        self.training = mode
        return self

    def seed_augmentation(self, seed: int) -> None:
        self._random.manual_seed(seed)

    def unfreeze(self, progress: float) -> None:
        """The head first trains alone. Then blocks open one by one, from the top."""
        for block in self._blocks[: math.floor(len(self._blocks) * progress / ALL_OPEN_AT)]:
            for parameter in block:
                parameter.requires_grad_()

    def forward(self, pixels: Tensor) -> Tensor:
        images = pixels.unflatten(1, (self._side, self._side, 3)).permute(0, 3, 1, 2)
        if self.training and self._augment:
            # Torchvision draws from the global generator.
            with GLOBAL_RANDOM, torch.random.fork_rng(devices=[]):
                torch.set_rng_state(self._random.get_state())
                images = torch.stack([self._augment(image) for image in images])
                self._random.set_state(torch.get_rng_state())
        parts = images.contiguous(memory_format=torch.channels_last).split(TILES_AT_ONCE)
        features = torch.cat([self.model(self._normalise(part.float())) for part in parts])
        # Features move as the backbone learns, so no scaling fitted beforehand would hold.
        return nn.functional.layer_norm(features, features.shape[-1:])


def backbones(encoder: Encoder, options: FineTuning) -> Callable[[], Backbone]:
    """Each call reads the first weights from their file again, so no fit inherits another's."""
    return partial(_new_backbone, encoder, weights_file(encoder.weights), options)


def _new_backbone(encoder: Encoder, file: Path | None, options: FineTuning) -> Backbone:
    with GLOBAL_RANDOM:
        model = load_model(encoder, file, torch.device("cpu"))
    model.to(memory_format=torch.channels_last)
    return Backbone(model, encoder.preprocessing, options)


def _blocks_from_the_top(model: Model) -> list[list[nn.Parameter]]:
    """timm's own division of the trunk. Whatever reads its tokens counts with the top block."""
    groups = group_parameters(model.trunk, model.trunk.group_matcher(coarse=True), True)
    blocks = [list(groups[at]) for at in sorted(groups, reverse=True)]
    if all(each.dim() == 1 for each in blocks[0]):  # a final norm is no block of its own
        blocks[:2] = [blocks[0] + blocks[1]]
    blocks[0] += [each for name, each in model.named_parameters() if not name.startswith("trunk.")]
    return blocks


def _augmentation(side: int) -> v2.Transform:
    """The study names these five and gives no strengths."""
    return v2.Compose(
        [
            v2.RandomRotation(180, v2.InterpolationMode.BILINEAR, fill=255),
            v2.RandomHorizontalFlip(),
            v2.RandomVerticalFlip(),
            v2.RandomResizedCrop(side, scale=(0.7, 1), ratio=(0.9, 1.1)),
            v2.ColorJitter(brightness=0.2, contrast=0.2, saturation=0.2, hue=0.05),
            v2.RandomApply([v2.GaussianBlur(5, (0.1, 1.5))], p=0.3),
        ]
    )
