"""Poolings as they are usually written, for one bag. The tests use them as oracles too."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from bench.compute.threads import core_count
from bench.heads.fits import Fit, Fitted
from bench.heads.head import Output
from bench.spec.grid import Setting
from benchmarks.real_bags import BagCohort
from benchmarks.timing import timed

# One bag a step needs a lower rate than a batch does. This is that of Ilse et al.
RATE = 5e-4


def layers(widths: Sequence[int], activation: type[nn.Module], dropout: float = 0) -> nn.Sequential:
    after = [nn.Dropout(dropout)] if dropout else []
    return nn.Sequential(
        *(m for n in pairwise(widths) for m in (nn.Linear(*n), activation(), *after))
    )


class Attention(nn.Module):
    """Plain, gated or K-TOP. It takes `[tiles, width]`, or several bags of one size."""

    def __init__(self, setting: Setting, width: int, classes: int) -> None:
        super().__init__()
        options, widths = setting.pooling, [width, *setting.pooling.embedding]
        self.k = options.k if options.name == "k-top" else None
        self.dropout, self.embed = nn.Dropout(setting.dropout), layers(widths, nn.ReLU)
        self.content = nn.Linear(widths[-1], options.width)
        gated = options.name == "gated-attention"
        self.gate = nn.Linear(widths[-1], options.width) if gated else None
        self.readout = nn.Linear(options.width, 1, bias=False)
        self.classifier = nn.Linear(widths[-1], classes)

    def forward(self, bag: Tensor) -> Tensor:
        tiles = self.embed(self.dropout(bag))
        hidden = self.content(tiles).tanh()
        scores = self.readout(hidden * self.gate(tiles).sigmoid() if self.gate else hidden)
        if self.k:
            best = scores[:, 0].topk(min(self.k, len(bag))).indices
            tiles, scores = tiles[best], scores[best]
        return self.classifier((scores.softmax(-2).mT @ tiles)[..., 0, :])


class Chowder(nn.Module):
    def __init__(self, setting: Setting, width: int, classes: int) -> None:
        super().__init__()
        self.options = options = setting.pooling
        scores, activation = (1, nn.Sigmoid) if options.form == "original" else (classes, nn.ReLU)
        before = [width, *options.scorer]
        after = [scores * (options.top + options.bottom), *options.hidden]
        self.scorer = layers(before, activation).append(nn.Linear(before[-1], scores))
        self.classifier = layers(after, activation, setting.dropout)
        self.classifier.append(nn.Linear(after[-1], classes))

    def forward(self, bag: Tensor) -> Tensor:
        scores, kept = self.scorer(bag).T, []
        for count, largest in ((self.options.top, True), (self.options.bottom, False)):
            values = scores.topk(min(count, len(bag)), largest=largest).values
            kept.append(nn.functional.pad(values, (0, count - values.shape[1])))
        return self.classifier(torch.cat(kept, 1).flatten())


def plain_model(setting: Setting, width: int, classes: int) -> nn.Module:
    return (Chowder if setting.pooling.name == "chowder" else Attention)(setting, width, classes)


def standardised(cohort: BagCohort, fit: Fit) -> list[list[Tensor]]:
    """The training bags, and the held-out ones."""
    tiles = np.concatenate([cohort.bags[row] for row in fit.partition.train], dtype=np.float32)
    mean, spread = tiles.mean(0), tiles.std(0)
    return [
        [torch.tensor((cohort.bags[row] - mean) / spread).float() for row in rows]
        for rows in fit.partition
    ]


def usual_fit(cohort: BagCohort, fit: Fit) -> Fitted:
    """One bag a step, with the same network, dropout, decay, schedule and epochs as ours."""
    torch.manual_seed(fit.seed)
    solver, (train, held_out) = fit.setting.solver, standardised(cohort, fit)
    labels = torch.tensor(cohort.labels[fit.partition.train])
    model = plain_model(fit.setting, train[0].shape[1], cohort.classes)
    kind = torch.optim.AdamW if solver.optimiser == "adamw" else torch.optim.Adam
    optimiser = kind(model.parameters(), RATE, weight_decay=solver.weight_decay)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, solver.epochs)
    for _ in range(solver.epochs):
        for at in torch.randperm(len(train)).tolist():
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(train[at]), labels[at]).backward()
            optimiser.step()
        schedule.step()
    with torch.no_grad():
        logits = torch.stack([model.eval()(bag) for bag in held_out]).double()
    output = Output(logits.softmax(1).numpy(), logits.argmax(1).numpy(), logits.numpy())
    return Fitted(output, None, True, solver.epochs)


def best_threads(cohort: BagCohort, fit: Fit) -> None:
    """Gives the usual loop whichever of one thread and all of them is faster."""
    brief, times = fit._replace(setting=fit.setting.changed({"epochs": 2})), {}
    for threads in (1, core_count(), 1):
        torch.set_num_threads(threads)
        times[threads] = timed(lambda: usual_fit(cohort, brief))[0]
    torch.set_num_threads(min(times, key=times.__getitem__))
