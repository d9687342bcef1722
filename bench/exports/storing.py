"""An export, to and from its files. They are JSON and safetensors, so nothing is unpickled."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError

from bench.evaluation.final_model import FinalModel, Member
from bench.exports.description import Description, Encoded, MemberRecord
from bench.exports.extractors import with_weights
from bench.exports.folder import damaged, read_folder, write_folder
from bench.exports.marks import Marks
from bench.exports.trust import refuse_foreign_code
from bench.heads.learner import Learner
from bench.spec.candidate import Candidate

DESCRIPTION, MARKS, CARD = "model.json", "training.json", "README.md"


@dataclass(frozen=True)
class Export:
    description: Description
    model: FinalModel
    marks: Marks
    card: str

    def save(self, folder: Path, replace: bool = False) -> None:
        files = {CARD: self.card.encode(), DESCRIPTION: _json(self.description)}
        for at, member in enumerate(self.model.members):
            tensors = {name: each.contiguous() for name, each in member.model.tensors().items()}
            files[_tensor_file(at)] = safetensors.torch.save(tensors)
        write_folder(folder, files | {MARKS: _json(self.marks)}, replace)

    @classmethod
    def load(cls, folder: Path, weights: Sequence[str] = (), trust_code: bool = False) -> "Export":
        """`weights` are local checkpoints, as `--weights` takes them."""
        files = read_folder(folder)
        try:
            if not trust_code:
                refuse_foreign_code(folder, json.loads(files[DESCRIPTION]))
            about = Description.model_validate_json(files[DESCRIPTION])
            placed = with_weights(about.feature_sets, weights)
            about = about.model_copy(update={"feature_sets": placed})
            members = [
                _member(each, files[_tensor_file(at)], about)
                for at, each in enumerate(about.members)
            ]
            model = FinalModel(members, about.ensemble.restored() if about.ensemble else None)
            return cls(about, model, Marks.model_validate_json(files[MARKS]), files[CARD].decode())
        except ValidationError as error:
            first = error.errors()[0]
            raise damaged(folder, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
        except KeyError as error:
            raise damaged(folder, f"it lacks {error}") from None
        except (SafetensorError, AttributeError, RuntimeError, TypeError, ValueError):
            raise damaged(folder, "its files do not fit together") from None


def _member(record: MemberRecord, content: bytes, about: Description) -> Member:
    candidate, make_backbone = Candidate.model_validate(record.candidate), None
    sets = [about.feature_sets[at] for at in record.features]
    if candidate.finetune and isinstance(sets[0], Encoded):
        from bench.heads.mil.backbone import backbones

        make_backbone = backbones(sets[0].encoder, candidate.finetune)
    learner = Learner(candidate, len(about.classes), make_backbone)
    model = learner.restore(record.setting, safetensors.torch.load(content))
    # A model that cannot run should fail now, and not after hours of encoding.
    tried = model.output([np.zeros((2, sum(each.width for each in sets)), np.float32)])
    if tried.probabilities.shape[1] != len(about.classes):
        raise ValueError("it has other classes")
    return Member(learner.head, model, record.temperature)


def _tensor_file(member: int) -> str:
    return f"member-{member + 1}.safetensors"


def _json(content: BaseModel) -> bytes:
    return f"{content.model_dump_json(indent=2)}\n".encode()
