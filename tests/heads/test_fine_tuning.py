import copy

import numpy as np
import pytest
import torch
from torch import nn

from bench.evaluation.saved_fits import SavedFits
from bench.features.catalogue import ENCODERS
from bench.features.encoders import Preprocessing
from bench.heads.adam import Adam
from bench.heads.fits import Fit
from bench.heads.learner import Learner
from bench.heads.mil.backbone import backbones
from bench.spec.candidate import Candidate
from bench.splits.folds import Partition

SIDE = 32
ENCODER = ENCODERS["resnet18"].model_copy(
    update={"preprocessing": Preprocessing(resize=SIDE, crop=SIDE)}
)
LABELS = np.arange(24) % 2
BAGS = [
    np.random.default_rng(at).integers(0, 90 + 160 * label, (2, SIDE * SIDE * 3), np.uint8)
    for at, label in enumerate(LABELS)
]
FIRST, SECOND = (Partition(np.arange(n, n + 8), np.arange(16, 24)) for n in (0, 8))


def learner(**finetune):
    given = {"name": "c", "encoder": "resnet18", "view": "tiles", "pooling": "k-top"}
    more = {"head": "softmax", "finetune": finetune, "solver": {"epochs": 2, "batch": 4}}
    candidate = Candidate.model_validate(given | more)
    return Learner(candidate, 2, backbones(ENCODER, candidate.finetune))


def fit(tuned, *partitions, labels=LABELS):
    train = tuned.trainer(BAGS, np.eye(2, dtype=bool)[labels], 0)
    return train([Fit(part, tuned.candidate.settings[0]) for part in partitions])


def changed_blocks(tuned, fitted):
    first = tuned.make_backbone().state_dict()
    return {
        name.split(".")[2]
        for name, weights in first.items()
        if not torch.equal(weights, fitted.model.state[f"backbone.{name}"])
    }


def test_no_weights_pass_from_one_fold_to_another():
    tuned = learner()
    [alone], [_, after] = fit(tuned, SECOND), fit(tuned, FIRST, SECOND)
    [_, after_another] = fit(tuned, FIRST, SECOND, labels=np.r_[1 - LABELS[:8], LABELS[8:]])
    for other in (after, after_another):
        assert all(map(torch.equal, alone.model.state.values(), other.model.state.values()))
    assert changed_blocks(tuned, alone) == {"conv1", "bn1", *(f"layer{n}" for n in (1, 2, 3, 4))}
    again = alone.model.output(BAGS[16:])
    np.testing.assert_allclose(again.logits, alone.output.logits, atol=1e-5)


def test_a_step_of_every_weight_equals_that_of_torchs_adamw():
    backbone, solver = learner(augment=False).make_backbone(), learner().candidate.solver
    backbone.unfreeze(1)
    backbone(torch.from_numpy(BAGS[1]))[:, 0].sum().backward()
    ours, theirs = list(backbone.parameters()), copy.deepcopy(list(backbone.parameters()))
    for own, other in zip(ours, theirs, strict=True):
        other.grad = own.grad
    torch.optim.AdamW(theirs, solver.rate, weight_decay=solver.weight_decay).step()
    Adam(ours, solver.model_copy(update={"schedule": "constant"})).step([p.grad for p in ours])
    torch.testing.assert_close(ours, theirs, atol=1e-6, rtol=0)


def test_finished_fits_are_kept_and_not_trained_again(tmp_path):
    tuned = learner(unfreeze=1)
    fits = [Fit(FIRST, tuned.candidate.settings[0], watch=True)]
    [fresh] = (train := tuned.trainer(BAGS, np.eye(2, dtype=bool)[LABELS], 0))(fits)
    SavedFits(tmp_path, "inputs").around(lambda fits: enumerate(train(fits)), tuned)(fits)
    [kept] = SavedFits(tmp_path, "inputs").around(None, tuned)(fits)
    np.testing.assert_equal((kept.output, kept.losses, kept.watched), (fresh[0], *fresh[4:6]))
    assert all(
        torch.equal(kept.model.state[name], each) for name, each in fresh.model.state.items()
    )
    SavedFits(tmp_path, "other inputs").around(lambda fits: [(0, fresh)], tuned)(fits)
    assert len(list(tmp_path.iterdir())) == 2


def test_only_the_blocks_asked_for_are_trained():
    tuned = learner(unfreeze=2, augment=False)
    assert changed_blocks(tuned, fit(tuned, FIRST)[0]) == {"layer3", "layer4"}


def test_blocks_open_from_the_top_and_batch_norms_stay_fixed():
    backbone, opened = learner().make_backbone().train(), []
    for progress in (0.05, 0.1, 0.3, 0.5):
        backbone.unfreeze(progress)
        names = [name for name, each in backbone.named_parameters() if each.requires_grad]
        opened.append(sorted({name.split(".")[2] for name in names}))
    assert opened[:3] == [[], ["layer4"], ["layer2", "layer3", "layer4"]] and len(opened[3]) == 6
    assert not any(m.training for m in backbone.modules() if isinstance(m, nn.BatchNorm2d))


@pytest.mark.parametrize("training", [True, False])
def test_tiles_are_augmented_in_training_alone(training):
    backbone, pixels = learner().make_backbone().train(training), torch.from_numpy(BAGS[1])
    assert torch.equal(backbone(pixels), backbone(pixels)) != training


def test_the_defaults_are_the_studys():
    solver = Candidate(name="c", encoder="resnet18", head="softmax", finetune=True).solver
    assert (solver.rate, solver.epochs, solver.weight_decay) == (2e-4, 25, 1e-4)
    assert (solver.optimiser, solver.schedule, solver.bag_size) == ("adamw", "one-cycle", 50)
