"""`torch.compile`, where a job is long enough to repay it."""

import timm
import torch
from torch import nn

from bench.features.models import Model

# Estimates. Work is parameters × crops, and compiling saves a sixth of a GPU's time.
WORK_THAT_SAVES_A_SECOND = 4.5e12
SECONDS_FOR_A_BLOCK, SECONDS_FOR_A_MODEL = 10, 60


def worth_compiling(model: Model, device: torch.device, crops: int) -> list[nn.Module]:
    """On a CPU, `streamline` has made the same fusions."""
    parts, seconds = [model.trunk], SECONDS_FOR_A_MODEL
    if type(model.trunk) is timm.models.VisionTransformer:  # its blocks share one program
        parts, seconds = list(model.trunk.blocks), SECONDS_FOR_A_BLOCK
    saved = crops * sum(each.numel() for each in model.parameters()) / WORK_THAT_SAVES_A_SECOND
    return parts if device.type == "cuda" and saved >= seconds else []


def compile_in_place(part: nn.Module) -> None:
    """The work is done on the first batch."""
    torch._dynamo.config.suppress_errors = True  # with no C compiler, it runs uncompiled
    torch._dynamo.config.recompile_limit = 256  # each device and encoder counts as one
    part.compile(dynamic=False)
