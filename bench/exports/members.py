"""A member's model, to and from its tensors."""

from functools import partial

import numpy as np
import safetensors.torch
import torch

from bench.evaluation.final_model import Member
from bench.exports.description import Description, Encoded, MemberRecord
from bench.exports.plugins import Copies, code_of
from bench.heads.estimators import EstimatorModel
from bench.heads.fits import Model
from bench.heads.learner import Learner
from bench.heads.linear.model import pooled
from bench.heads.own import OwnHead
from bench.spec.candidate import Candidate
from bench.spec.errors import BenchError

# An estimator is fitted again wherever it is loaded, and must then give these rows the same.
CHECKED_ROWS, MOST_DRIFT = 256, 0.01


def member_bytes(model: Model) -> bytes:
    tensors = model.tensors()
    if isinstance(model, EstimatorModel):
        bags = model.cohort()
        expected = model.output([bags[at] for at in range(min(len(bags), CHECKED_ROWS))])
        tensors = tensors | {
            "features": pooled(bags, model.setting.pooling.name),
            "probabilities": torch.tensor(expected.probabilities),
        }
    return safetensors.torch.save({name: each.contiguous() for name, each in tensors.items()})


def restored(record: MemberRecord, content: bytes, about: Description, copies: Copies) -> Member:
    """A model that cannot run fails here, and not after hours of encoding."""
    candidate, tensors = Candidate.model_validate(record.candidate), safetensors.torch.load(content)
    sets = [about.feature_sets[at] for at in record.features]
    trial = np.zeros((1, 2, sum(each.width for each in sets)), np.float32)
    if candidate.is_estimator:
        trial = tensors["features"].numpy()[:, None]
    make_backbone, own = None, None
    if candidate.finetune and isinstance(sets[0], Encoded):
        from bench.heads.mil.backbone import backbones

        make_backbone = backbones(sets[0].encoder, candidate.finetune)
    if candidate.head_pin:
        own = OwnHead(code_of(candidate.head, candidate.head_pin, copies), partial(list, trial))
    learner = Learner(candidate, len(about.classes), make_backbone, own)
    model = learner.restore(record.setting, tensors)
    found = model.output(list(trial[:CHECKED_ROWS])).probabilities
    if found.shape[1] != len(about.classes):
        raise ValueError("it has other classes")
    if candidate.is_estimator and abs(found - tensors["probabilities"].numpy()).max() > MOST_DRIFT:
        raise BenchError(
            f"{candidate.head}: fitted again here, it is not the model that was exported. Install "
            "the libraries that it was exported with, and make sure that its fit is seeded."
        )
    return Member(learner.head, model, record.temperature)
