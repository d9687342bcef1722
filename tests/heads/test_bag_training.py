import numpy as np
import pytest
import torch
from polars.testing import assert_frame_equal

from bench.heads.fits import Fit
from bench.heads.mil import network, tiles
from bench.splits.folds import Partition
from benchmarks.mil import PUBLISHED
from benchmarks.plain_mil import plain_model, standardised
from benchmarks.real_bags import candidate, classic
from tests.heads.bag_support import METHODS, WIDTH, planted, small
from tests.support import needs_real_data

COHORT = planted(60)
PARTITION = Partition(np.arange(40), np.arange(40, 60))


def fit_of(chosen, cohort=COHORT):
    return cohort.trainer(chosen)([Fit(PARTITION, chosen.settings[0])])[0]


@pytest.mark.parametrize(
    ("method", "solver", "c"),
    [
        ("attention", {"optimiser": "adam", "schedule": "cosine"}, None),
        ("gated-attention", {"schedule": "constant", "weight_decay": 0}, 0.5),
        ("k-top", {"optimiser": "adamw", "schedule": "one-cycle", "temperature": 2}, None),
        ("chowder", {"schedule": "constant", "class_weights": "balanced"}, None),
        ("five-convolution", {"schedule": "constant", "weight_decay": 0.1}, None),
    ],
)
def test_training_equals_the_usual_module_under_torchs_optimiser(method, solver, c, monkeypatch):
    monkeypatch.setattr(network, "MOST_BAGS_IN_A_PASS", 7)  # a step then takes several passes
    cohort = COHORT._replace(labels=np.where(np.arange(60) < 15, 0, COHORT.labels))
    chosen = small(method, batch="all", epochs=20, rate=0.01, **solver)
    setting = chosen.settings[0].changed({"dropout": 0, "C": c})
    setting = setting.changed({"warm_up": 0} if method == "k-top" else {})
    fit, solver, train = Fit(PARTITION, setting), setting.solver, cohort.trainer(chosen)
    first, model = train._prepare([fit])[0], plain_model(setting, WIDTH, 3)
    for theirs, ours in zip(
        model.parameters(), [*first.pooling.parameters(), first.bias], strict=True
    ):
        theirs.data = ours.detach().reshape(theirs.shape).clone()
    *rest, bias = model.parameters()

    def logits(bags):
        return (torch.stack([model(bag) for bag in bags]) - bias) / solver.temperature + bias

    kind = torch.optim.AdamW if solver.optimiser == "adamw" else torch.optim.Adam
    groups = [{"params": rest}, {"params": [bias], "lr": 0.02, "weight_decay": 0}]
    optimiser = kind(groups, 0.01, weight_decay=solver.weight_decay)
    schedulers = torch.optim.lr_scheduler
    schedule = {
        "constant": lambda: schedulers.ConstantLR(optimiser, 1),
        "cosine": lambda: schedulers.CosineAnnealingLR(optimiser, 20),
        "one-cycle": lambda: schedulers.OneCycleLR(optimiser, [0.01, 0.02], 21, pct_start=1 / 3),
    }[solver.schedule]()
    (bags, held_out), labels = standardised(cohort, fit), torch.tensor(cohort.labels[:40])
    weights, curve = 1 / labels.bincount() if solver.class_weights == "balanced" else None, []
    for _ in range(20):
        loss = torch.nn.functional.cross_entropy(logits(bags), labels, weights)
        if c:
            loss += sum(p.square().sum() for p in model.parameters() if p.dim() == 2) / (80 * c)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        curve.append(loss.item())
    [fitted] = train([fit])
    np.testing.assert_allclose(fitted.losses, curve, atol=1e-4)
    np.testing.assert_allclose(fitted.output.logits, logits(held_out).detach(), atol=2e-3)


@pytest.mark.parametrize("method", METHODS)
def test_fits_side_by_side_equal_the_same_fits_made_singly(method):
    chosen = small(method, epochs=2, batch=10, bag_size=20)
    parts = [Partition(np.arange(n, 40), np.arange(40 + n, 60)) for n in (0, 3, 5, 9)]
    fits = [Fit(part, chosen.settings[0], seed=n) for n, part in enumerate(parts)]
    train = COHORT.trainer(chosen)
    for fit, together in zip(fits, train(fits), strict=True):
        np.testing.assert_allclose(together.output.logits, train([fit])[0].output.logits, atol=1e-4)


@pytest.mark.parametrize("method", ["attention", "chowder", "clam-sb", "ibmil"])
def test_a_folds_test_bags_and_labels_change_nothing_that_it_learns(method):
    splits, chosen = COHORT.splits(repeats=1, outer_folds=3), small(method, epochs=4, patience=1)
    test = splits.outer()[1].held_out
    bags, labels = list(COHORT.bags), COHORT.labels.copy()
    bags[test[0]], labels[test] = bags[test[0]] * 1e30, (labels[test] + 1) % 3
    before, after = (
        each.evaluate(chosen, splits)
        for each in (COHORT, COHORT._replace(bags=bags, labels=labels))
    )
    for name in ("predictions", "inner_predictions", "inner_scores", "curves"):
        first, second = (
            getattr(result, name)
            .filter(fold=1)
            .drop("label", strict=False)[name == "predictions" :]
            for result in (before, after)
        )
        assert_frame_equal(first, second, check_exact=True)
    assert not before.curves.equals(after.curves)


def test_bags_that_stream_give_the_same_fit_and_are_read_at_each_use(monkeypatch):
    class Counting(list):
        reads = 0

        def __getitem__(self, at):
            self.reads += 1
            return super().__getitem__(at)

    chosen, kept, streamed = small("attention", epochs=3), *(Counting(COHORT.bags) for _ in "ab")
    in_memory = fit_of(chosen, COHORT._replace(bags=kept))
    monkeypatch.setattr(tiles, "MOST_BYTES_KEPT", 0)
    from_disk = fit_of(chosen, COHORT._replace(bags=streamed))
    assert np.array_equal(from_disk.output.logits, in_memory.output.logits)
    assert (kept.reads, streamed.reads) == (61, 61 + 3 * 40 + 20)


def test_bag_size_draws_other_tiles_each_time_and_keeps_their_order():
    source = tiles.Tiles([np.arange(30.0)[:, None], np.ones((2, 1))], torch.device("cpu"))
    random, places = [np.random.default_rng(0)], np.array([[0, 1]])
    first, second = (source.pack(places, places >= 0, 5, random) for _ in range(2))
    assert first.sizes.flatten().tolist() == [5, 2]
    assert (first.tiles[0, :5, 0].diff() > 0).all() and not first.tiles.equal(second.tiles)


def test_patience_stops_on_the_training_loss_and_keeps_that_epochs_weights():
    stopped = fit_of(small("attention", epochs=60, patience=2, schedule="constant", rate=0.05))
    assert stopped.converged and stopped.steps == len(stopped.losses) < 60
    assert np.argmin(stopped.losses) == stopped.steps - 3
    cut = fit_of(small("attention", epochs=stopped.steps, schedule="constant", rate=0.05))
    assert np.array_equal(cut.output.logits, stopped.output.logits)


def test_a_grid_settles_a_poolings_options_and_curves_are_kept():
    grid = {"hidden": [[4], [8, 4]], "top": [1, 3]}
    chosen = candidate({"name": "chowder", "bottom": 0}, solver={"epochs": 8}, grid=grid)
    result = COHORT.evaluate(chosen, COHORT.splits(repeats=1, outer_folds=2, inner_folds=2))
    assert result.inner_scores["settings"][1] == '{"dropout": 0.2, "top": 3, "hidden": [4]}'
    assert len(result.curves) == 6 * 8
    watched = result.curves.drop_nulls("validation_nll")
    assert watched["epoch"].to_list() == [2, 4, 6, 8] * 4 and not watched["inner_fold"].has_nulls()


@needs_real_data
@pytest.mark.parametrize(("name", "pooling"), PUBLISHED)
def test_attention_comes_near_its_published_accuracy(name, pooling):
    cohort = classic(name)
    accuracy = cohort.score(cohort.evaluate(candidate(pooling), cohort.splits()), "accuracy")
    assert accuracy == pytest.approx(PUBLISHED[name, pooling], abs=0.05)
