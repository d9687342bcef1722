"""Keeps each finished fit on disk, for training that is too long to lose to an interruption."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.torch import save_file

from bench.compute.files import digest, replacing
from bench.heads.fits import Fit, Fitted, Train
from bench.heads.head import Output
from bench.heads.learner import Learner

# Gives each fit with its place, in any order.
AsFinished = Callable[[Sequence[Fit]], Iterable[tuple[int, Fitted]]]


@dataclass(frozen=True)
class SavedFits:
    folder: Path
    inputs: str  # a hash of all that a fit depends on, but for its own rows and setting

    def around(self, train: AsFinished, learner: Learner) -> Train:
        def resuming(fits: Sequence[Fit]) -> list[Fitted]:
            files = list(map(self._file, fits))
            if lacking := [at for at, file in enumerate(files) if not file.exists()]:
                for place, fitted in train([fits[at] for at in lacking]):
                    _save(files[lacking[place]], fitted)
            return [_load(file, fit, learner) for file, fit in zip(files, fits, strict=True)]

        return resuming

    def _file(self, fit: Fit) -> Path:
        rows = [each.tolist() for each in fit.partition]
        return self.folder / digest([self.inputs, rows, fit.setting.options(), *fit[2:]])


def _save(file: Path, fitted: Fitted) -> None:
    weights = fitted.model.tensors() if fitted.model else {}
    tensors = {name: each.contiguous() for name, each in weights.items()}
    watched = {at: [part.tolist() for part in output] for at, output in fitted.watched.items()}
    about = {"converged": fitted.converged, "losses": fitted.losses, "watched": watched}
    with replacing(file) as scratch:
        save_file(tensors, scratch, {"about": json.dumps(about)})


def _load(file: Path, fit: Fit, learner: Learner) -> Fitted:
    """The last of the watched outputs is the fit's own."""
    with safe_open(file, "pt") as saved:
        about = json.loads(saved.metadata()["about"])
        tensors = {name: saved.get_tensor(name) for name in saved.keys()}  # noqa: SIM118
    watched = {
        int(at): Output._make(map(np.array, parts)) for at, parts in about["watched"].items()
    }
    model = learner.restore(fit.setting.options(), tensors) if fit.keep_model else None
    losses = about["losses"]
    return Fitted(watched[len(losses)], model, about["converged"], len(losses), losses, watched)
