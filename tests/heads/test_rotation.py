import numpy as np
import pytest
import torch

from bench.heads.catalogue import HEADS
from bench.heads.fits import Fit
from bench.heads.linear import exact, rotation
from bench.spec.grid import Setting
from bench.splits.folds import Partition
from benchmarks.cohorts import make_cohort


@pytest.mark.parametrize("head", HEADS)
def test_tall_fits_reach_the_same_minimum_in_fewer_steps(head, monkeypatch):
    cohort = make_cohort(500, 60, 50, 3)
    x = cohort.features
    # Copies and constants give directions with no variance at all.
    cohort = cohort._replace(features=np.hstack([x, x[:, :5], np.ones_like(x[:, :2])]))
    parts = [Partition(np.arange(rows), np.arange(400, 500)) for rows in (400, 380)]
    fits = [Fit(part, Setting(C=c)) for part in parts for c in (0.01, 10)]
    steps, minimise = [], exact.minimise

    def counted(*arguments):
        result = minimise(*arguments)
        steps[-1] += int(result[2].sum())
        return result

    monkeypatch.setattr(exact, "minimise", counted)
    results = []
    for rows_per_axis in (rotation.TALL_ROWS_PER_AXIS, np.inf):
        monkeypatch.setattr(rotation, "TALL_ROWS_PER_AXIS", rows_per_axis)
        steps.append(0)
        results.append(cohort.trainer(head)(fits))
    for tall, plain in zip(*results, strict=True):
        assert tall.converged and plain.converged
        np.testing.assert_allclose(tall.output.probabilities, plain.output.probabilities, atol=1e-3)
    assert steps[0] < steps[1], steps


@pytest.mark.parametrize("shape", [(400, 900), (300, 200), (30, 20), (5, 100), (500, 60)])
@pytest.mark.parametrize("rank", [3, 1000])
def test_turning_changes_no_score_and_no_penalty(shape, rank):
    torch.manual_seed(0)
    features = torch.randn(2, shape[0], rank).double() @ torch.randn(2, rank, shape[1]).double()
    features /= rank**0.5
    turned, turn_back = rotation.rotate(features)
    weights = torch.randn(2, 4, shape[0]).double() @ turned / shape[0]  # as any fit's are
    back = turn_back(weights)
    torch.testing.assert_close(back @ features.mT, weights @ turned.mT)
    torch.testing.assert_close(back.norm(dim=-1), weights.norm(dim=-1))
