"""An export, to and from its files. They are JSON and safetensors, so nothing is unpickled."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError

from bench.evaluation.final_model import FinalModel
from bench.exports.description import Description
from bench.exports.folder import damaged, read_folder, write_folder
from bench.exports.marks import Marks
from bench.exports.members import member_bytes, restored
from bench.exports.plugins import Copies, code_file, refuse_foreign_code
from bench.exports.weights import with_weights

DESCRIPTION, MARKS, CARD = "model.json", "training.json", "README.md"


@dataclass(frozen=True)
class Export:
    description: Description
    model: FinalModel
    marks: Marks
    card: str
    copies: Copies

    def save(self, folder: Path, replace: bool = False) -> None:
        files = {CARD: self.card.encode(), DESCRIPTION: _json(self.description)}
        for at, member in enumerate(self.model.members):
            files[_tensor_file(at)] = member_bytes(member.model)
        files |= {name: file.read_bytes() for name, file in self.copies.items()}
        write_folder(folder, files | {MARKS: _json(self.marks)}, replace)

    @classmethod
    def load(cls, folder: Path, weights: Sequence[str] = (), trust_code: bool = False) -> "Export":
        """`weights` are local checkpoints, as `--weights` takes them."""
        files = read_folder(folder)
        try:
            about = Description.model_validate_json(files[DESCRIPTION])
            if not trust_code:
                refuse_foreign_code(folder, about)
            placed = with_weights(about.feature_sets, weights)
            about = about.model_copy(update={"feature_sets": placed})
            kept = [code_file(pin) for _, pin in about.plugins if not pin.installed]
            copies = {name: folder / name for name in kept}
            members = [
                restored(each, files[_tensor_file(at)], about, copies)
                for at, each in enumerate(about.members)
            ]
            model = FinalModel(members, about.ensemble.restored() if about.ensemble else None)
            marks = Marks.model_validate_json(files[MARKS])
            return cls(about, model, marks, files[CARD].decode(), copies)
        except ValidationError as error:
            first = error.errors()[0]
            raise damaged(folder, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
        except KeyError as error:
            raise damaged(folder, f"it lacks {error}") from None
        except (SafetensorError, AttributeError, RuntimeError, TypeError, ValueError):
            raise damaged(folder, "its files do not fit together") from None


def _tensor_file(member: int) -> str:
    return f"member-{member + 1}.safetensors"


def _json(content: BaseModel) -> bytes:
    return f"{content.model_dump_json(indent=2)}\n".encode()
