"""The p53 study's gated attention at 64 tiles a field, against a plain loop on the same device."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import nn

from bench.compute.devices import pick_device
from bench.heads.fits import Fit
from benchmarks.cohorts import make_cohort
from benchmarks.plain_mil import plain_model, standardised
from benchmarks.real_bags import BagCohort, candidate
from benchmarks.timing import Comparison, timed

EPOCHS = 40  # too few for patience to end a fit, so both sides do the same work


def attention() -> Iterator[Comparison]:
    fields, device = make_cohort(113, 1536, 67, 3), pick_device()
    noise = np.random.default_rng(0).standard_normal((113, 64, 1536), np.float32)
    cohort = BagCohort(list(fields.features[:, None] + noise), fields.labels, fields.patients)
    partitions = cohort.splits().inner()[: 45 if device.type == "cuda" else 2]
    pooling = {"name": "gated-attention", "embedding": [], "width": 128}
    for dropout in (0, 0.2):
        solver = {"name": "adamw", "epochs": EPOCHS}
        chosen = candidate(pooling, solver=solver, grid={"dropout": dropout})
        fits = [Fit(part, setting) for part in partitions for setting in chosen.settings]
        ours, batched = timed(partial(cohort.trainer(chosen), fits))
        theirs, plain = timed(lambda fits=fits: [_plain_fit(cohort, fit) for fit in fits])
        pairs = zip(batched, plain, strict=True)
        same = np.mean(np.concatenate([a.output.predicted == b for a, b in pairs]))
        task = f"Attention, {len(fits)} fits of {EPOCHS} epochs, dropout {dropout}, {device.type}"
        yield Comparison(task, ours, "torch loop", theirs, f"{same:.1%} of classes")


def _plain_fit(cohort: BagCohort, fit: Fit) -> np.ndarray:
    """The held-out classes. All of a fit's bags go in one step."""
    device = pick_device()
    train, held_out = (torch.stack(bags).to(device) for bags in standardised(cohort, fit))
    labels = torch.tensor(cohort.labels[fit.partition.train], device=device)
    model = plain_model(fit.setting, train.shape[-1], cohort.classes).to(device)
    optimiser = torch.optim.AdamW(model.parameters(), 0.01, weight_decay=0)
    for _ in range(EPOCHS):
        loss = nn.functional.cross_entropy(model(train), labels)
        size = sum(each.square().sum() for each in model.parameters() if each.dim() == 2)
        optimiser.zero_grad()
        (loss + size / (2 * fit.setting.C * len(labels))).backward()
        optimiser.step()
    return model.eval()(held_out).argmax(1).cpu().numpy()
