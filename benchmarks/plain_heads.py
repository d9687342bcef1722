"""Heads as they are usually written, one fit at a time. The tests use them as oracles too."""

import numpy as np
import torch
from coral_pytorch.dataset import levels_from_labelbatch
from coral_pytorch.losses import coral_loss
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from bench.heads import patience
from bench.heads.dropout import dropout_mask
from bench.heads.fits import Fit, Fitted
from bench.heads.head import Output
from bench.heads.linear.model import LinearModel
from bench.spec.solver import Solver
from benchmarks.cohorts import ArrayCohort

STUDY = Solver(name="adamw")


def standardised(cohort: ArrayCohort, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    train, held_out = (cohort.features[rows] for rows in fit.partition)
    scaler = StandardScaler().fit(train)
    return scaler.transform(train), scaler.transform(held_out)


def scikit_learn_fit(cohort: ArrayCohort, fit: Fit, tol: float, solver: str = "lbfgs") -> Fitted:
    train, held_out = standardised(cohort, fit)
    model = LogisticRegression(C=fit.setting.C, tol=tol, solver=solver, max_iter=20_000)
    model.fit(train, cohort.labels[fit.partition.train])
    chances = model.predict_proba(held_out)
    steps = int(model.n_iter_[0])
    output = Output(chances, chances.argmax(1), chances)
    kept = LinearModel(None, fit.setting, None, model.coef_, model.intercept_)
    return Fitted(output, kept, True, steps)


def torch_fit(cohort: ArrayCohort, fit: Fit, head: str, same_noise: bool = False) -> Fitted:
    """The `adamw` recipe for softmax or CORAL. `same_noise` borrows its dropout masks."""
    train, held_out = (torch.tensor(part).float() for part in standardised(cohort, fit))
    labels = torch.tensor(cohort.labels[fit.partition.train])
    levels = levels_from_labelbatch(labels, cohort.classes)
    prior = torch.bincount(labels, minlength=cohort.classes) + 0.5
    prior /= prior.sum()
    scorer = torch.nn.Linear(train.shape[1], cohort.classes if head == "softmax" else 1, bias=False)
    torch.nn.init.zeros_(scorer.weight)
    cuts = prior.cumsum(0)[:-1].logit()
    start = prior.log() if head == "softmax" else torch.cat([cuts[:1], cuts.diff().expm1().log()])
    bias = torch.nn.Parameter(start)

    def logits(rows: torch.Tensor) -> torch.Tensor:
        if head == "softmax":
            return scorer(rows) + bias
        return scorer(rows) - torch.cat([bias[:1], torch.nn.functional.softplus(bias[1:])]).cumsum(
            0
        )

    optimiser = torch.optim.AdamW([scorer.weight, bias], STUDY.rate, weight_decay=0)
    rate, best, waited = fit.setting.dropout, np.inf, 0
    for epoch in range(1, STUDY.epochs + 1):
        if same_noise:
            out = logits(train * dropout_mask(0, epoch, train.shape, rate, train.device))
        else:
            out = logits(torch.nn.functional.dropout(train, rate))
        if head == "softmax":
            loss = torch.nn.functional.cross_entropy(out, labels)
        else:
            loss = coral_loss(out, levels)
        loss = loss + scorer.weight.square().sum() / (2 * fit.setting.C * len(train))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if epoch >= patience.UNWATCHED_EPOCHS:
            value = loss.item()
            best, waited = (
                (value, 0) if value < best * (1 - patience.PROGRESS) else (best, waited + 1)
            )
            if waited == STUDY.patience:
                break

    out = logits(held_out).detach()
    if head == "softmax":
        chances, predicted = out.softmax(1), out.argmax(1)
    else:
        above = torch.cat([torch.ones(len(out), 1), out.sigmoid(), torch.zeros(len(out), 1)], 1)
        chances, predicted = -above.diff(), (out > 0).sum(1)
    output = Output(chances.numpy(), predicted.numpy(), out.numpy())
    return Fitted(output, None, waited == STUDY.patience, epoch)
