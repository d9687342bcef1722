import numpy as np
import pytest

from bench.evaluation.fold_models import FoldModels
from bench.heads.catalogue import HEADS
from bench.heads.head import Head
from bench.heads.training import Fit, Trainer
from bench.spec.candidate import PoolingChoice, Setting, Solver
from bench.splits.folds import Partition
from benchmarks.attention import plain_attention

GATED = PoolingChoice(name="gated-attention", width=8)
PARTITION = Partition(np.arange(150), np.arange(150, 210))


def planted(sizes, seed=0):
    """The first tile of each bag is marked, and it alone tells the class."""
    random = np.random.default_rng(seed)
    labels = np.arange(len(sizes)) % 3
    bags = [random.normal(size=(size, 6)).astype(np.float32) for size in sizes]
    for bag, label in zip(bags, labels, strict=True):
        bag[:, 1] *= 2
        bag[0, :2] = 6, 2 * (label - 1)
    return bags, labels


def trainer(bags, labels, head, epochs=30):
    return Trainer(bags, np.eye(3, dtype=bool)[labels], head, Solver(name="adamw", epochs=epochs))


def test_it_equals_the_usual_torch_module():
    bags, labels = planted([5] * 210)
    head, fit = Head.named("softmax", 3, GATED), Fit(PARTITION, Setting(C=1))
    [ours] = trainer(bags, labels, head)([fit])
    theirs = plain_attention(np.stack(bags), labels, fit, head, epochs=30)
    np.testing.assert_allclose(ours.output.probabilities, theirs, atol=1e-4)


@pytest.mark.parametrize("link", HEADS)
def test_it_finds_the_one_tile_that_matters_where_a_mean_cannot(link):
    bags, labels = planted(np.random.default_rng(1).integers(8, 20, 210))
    head, fits = Head.named(link, 3, GATED), [Fit(PARTITION, Setting(C=10))]
    [attended], [averaged] = (
        trainer(bags, labels, each, 300)(fits) for each in (head, Head.named(link, 3))
    )
    assert np.mean(attended.output.predicted == labels[150:]) > 0.8
    assert np.mean(averaged.output.predicted == labels[150:]) < 0.6
    models = FoldModels(head, {(0, 0): attended.model})
    shares = [models.attention((0, 0), bag) for bag in bags[150:]]
    assert [each.sum() for each in shares] == pytest.approx([1] * 60)
    assert np.mean([each.argmax() == 0 for each in shares]) > 0.6


def test_a_batch_of_ragged_fits_equals_the_same_fits_made_singly():
    bags, labels = planted(np.arange(210) % 7 + 1)
    train = trainer(bags, labels, Head.named("coral", 3, GATED))
    partitions = [PARTITION, Partition(np.flatnonzero(np.arange(100) % 7 < 3), PARTITION.held_out)]
    fits = [Fit(p, Setting(C=c, dropout=d)) for c in (0.1, 1) for d in (0, 0.2) for p in partitions]
    for fit, batched in zip(fits, train(fits), strict=True):
        np.testing.assert_allclose(batched.output.logits, train([fit])[0].output.logits, atol=1e-4)


def test_a_saved_model_ignores_tile_order_and_the_other_bags(tmp_path):
    bags, labels = planted(np.arange(210) % 7 + 1)
    head = Head.named("corn", 3, GATED)
    [fitted] = trainer(bags, labels, head)([Fit(PARTITION, Setting(C=1))])
    FoldModels(head, {(2, 4): fitted.model}).save(tmp_path / "models.safetensors", "hash")
    models = FoldModels.load(tmp_path / "models.safetensors", head)
    alone = [models.output((2, 4), [bag[::-1]]).probabilities[0] for bag in bags[150:]]
    np.testing.assert_allclose(alone, fitted.output.probabilities, atol=1e-12)
