"""One suite for every pooling with every head."""

import numpy as np
import pytest
import torch

from bench.heads.catalogue import HEADS
from bench.heads.fits import Fit
from bench.splits.folds import Partition
from benchmarks.real_bags import candidate
from tests.heads.bag_support import METHODS, network, on_cpu, packed, planted, random_bags, small

pytestmark = pytest.mark.parametrize(
    ("method", "head"), [(m, h) for m in METHODS for h in HEADS if m != "clam-mb" or h == "softmax"]
)
SIZES = (1, 2, 3, 7, 16, 30)


def logits(model, bags):
    return model.outputs(on_cpu(bags), [np.arange(len(bags))])[0].logits


@pytest.mark.parametrize("classes", [2, 4])
def test_padding_changes_nothing_even_for_bags_of_one_tile_or_under_k(method, head, classes):
    model, bags = network(small(method, head), classes), random_bags(*SIZES)
    together = logits(model, bags)
    assert np.isfinite(together).all() and len(np.unique(together[:, -1])) == len(bags)
    np.testing.assert_allclose(np.vstack([logits(model, [b]) for b in bags]), together, atol=1e-12)


def test_tile_order_changes_nothing_except_in_transmil(method, head):
    model, bags = network(small(method, head)), random_bags(*SIZES)
    same = np.allclose(
        logits(model, bags), logits(model, [b[::-1].copy() for b in bags]), atol=1e-12
    )
    assert same == (method != "transmil")


@pytest.mark.parametrize("classes", [2, 3])
def test_every_parameter_gets_a_gradient(method, head, classes):
    model, bags = network(small(method, head), classes), random_bags(*SIZES)
    allowed = torch.eye(classes).double()[torch.arange(6) % classes][None]
    for stage in range(model.pooling.stages):
        with torch.no_grad():
            model.pooling.begin_stage(stage, model.whole_bags(on_cpu(bags), [np.arange(6)]))
        model.train().losses(packed(bags), allowed, 0.5).sum().backward()
    for name, parameter in model.named_parameters():
        if "teacher" not in name:
            assert parameter.grad.isfinite().all() and parameter.grad.abs().max() > 1e-12, name


def test_tile_shares_sum_to_one_over_real_tiles(method, head):
    batch = packed(random_bags(*SIZES))
    shares, scores = network(small(method, head)).pooling.tile_scores(batch)
    assert shares.shape == scores.shape
    assert shares.shape[2] == (3 if method in ("clam-mb", "dsmil", "five-convolution") else 1)
    np.testing.assert_allclose(batch.masked(shares, 0).sum(-1).detach(), 1)


def test_a_signal_in_a_few_tiles_is_learnt_with_the_default_settings(method, head):
    cohort = planted()
    chosen = candidate(METHODS[method] if method == "five-convolution" else method, head)
    fit = Fit(Partition(np.arange(105), np.arange(105, 150)), chosen.settings[-1])
    [fitted] = cohort.trainer(chosen)([fit])
    accuracy = np.mean(fitted.output.predicted == cohort.labels[105:])
    assert accuracy > 0.75
    again = fitted.model.output(cohort.bags[105:])
    np.testing.assert_allclose(again.logits, fitted.output.logits, atol=1e-10)
