"""Gated attention at 64 tiles a field, against a plain loop over fits on the same device."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import nn

from bench.compute.devices import pick_device
from bench.heads.head import Head
from bench.heads.training import Fit, Trainer
from bench.spec.candidate import PoolingChoice, Setting, Solver
from benchmarks.cohorts import make_cohort
from benchmarks.timing import Comparison, timed

EPOCHS = 40  # too few for patience to end a fit, so both sides do the same work


def attention() -> Iterator[Comparison]:
    cohort, device = make_cohort(113, 1536, 67, 3), pick_device()
    noise = np.random.default_rng(0).standard_normal((113, 64, 1536), np.float32)
    bags = cohort.features[:, None] + noise
    partitions = cohort.splits().inner()[: 45 if device.type == "cuda" else 2]
    head = Head.named("softmax", 3, PoolingChoice(name="gated-attention"))
    for dropout in (0, 0.2):
        fits = [
            Fit(part, Setting(C=c, dropout=dropout)) for part in partitions for c in (0.1, 1, 10)
        ]
        train = Trainer(bags, cohort.allowed, head, Solver(name="adamw", epochs=EPOCHS))
        ours, batched = timed(lambda train=train, fits=fits: train(fits))
        theirs, plain = timed(
            lambda fits=fits: [
                plain_attention(bags, cohort.labels, fit, head, EPOCHS) for fit in fits
            ]
        )
        pairs = zip(batched, plain, strict=True)
        same = np.mean(np.concatenate([a.output.predicted == b.argmax(1) for a, b in pairs]))
        task = f"Attention, {len(fits)} fits of {EPOCHS} epochs, dropout {dropout}, {device.type}"
        yield Comparison(task, ours, "torch loop", theirs, f"{same:.1%} of classes")


def plain_attention(
    bags: np.ndarray, labels: np.ndarray, fit: Fit, like: Head, epochs: int
) -> np.ndarray:
    """Held-out probabilities. All of a fit's bags go in one step, from the same first weights."""
    device, width, classes = pick_device(), bags.shape[-1], like.link.classes
    train, held_out = (torch.tensor(bags[rows], device=device) for rows in fit.partition)
    mean, spread = train.mean((0, 1)), train.std((0, 1), correction=0)
    train, held_out = (train - mean) / spread, (held_out - mean) / spread
    y = torch.tensor(labels[fit.partition.train], device=device)

    first, (_, readout) = like.pooling.initial(width, 0)
    inner = len(first) // 2
    content, gate, out = (nn.Linear(width, size, device=device) for size in (inner, inner, classes))
    strength = nn.Linear(inner, 1, bias=False, device=device)
    prior = torch.bincount(y) + 0.5
    with torch.no_grad():
        for layer, weights in (
            (content, first[:inner]),
            (gate, first[inner:]),
            (strength, readout),
        ):
            layer.weight.copy_(weights)
        for zero in (content.bias, gate.bias, out.weight):
            zero.zero_()
        out.bias.copy_((prior / prior.sum()).log())

    def logits(tiles: torch.Tensor) -> torch.Tensor:
        shares = strength(content(tiles).tanh() * gate(tiles).sigmoid()).softmax(1)
        return out((shares.mT @ tiles)[:, 0])

    layers = nn.ModuleList([content, gate, out, strength])
    optimiser = torch.optim.AdamW(layers.parameters(), 0.01, weight_decay=0)
    for _ in range(epochs):
        loss = nn.functional.cross_entropy(
            logits(nn.functional.dropout(train, fit.setting.dropout)), y
        )
        size = sum(layer.weight.square().sum() for layer in (content, gate, out))
        optimiser.zero_grad()
        (loss + size / (2 * fit.setting.C * len(y))).backward()
        optimiser.step()
    return logits(held_out).softmax(1).detach().cpu().numpy()
