"""A candidate's outer-fold models, for use on samples that each one never saw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import torch
from safetensors import safe_open
from safetensors.torch import save_file

from bench.compute.files import replacing
from bench.compute.formats import tensor_header, tensor_metadata
from bench.evaluation.nested import output_table
from bench.features.bags import Bags
from bench.heads.fits import Model
from bench.heads.head import Head, Output
from bench.heads.learner import Learner

BagsOf = Callable[[Sequence[str]], Bags]


@dataclass(frozen=True)
class FoldModels:
    head: Head
    models: dict[tuple[int, int], Model]

    def save(self, path: Path, split_hash: str) -> None:
        tensors = {
            f"{repeat}.{fold}.{name}": tensor.contiguous()
            for (repeat, fold), model in self.models.items()
            for name, tensor in model.tensors().items()
        }
        settings = {f"{r}.{f}": each.setting.options() for (r, f), each in self.models.items()}
        about = tensor_metadata({"split_hash": split_hash, "settings": settings})
        with replacing(path) as scratch:
            save_file(tensors, scratch, about)

    @classmethod
    def load(cls, path: Path, learner: Learner) -> "FoldModels":
        folds: dict[str, dict[str, torch.Tensor]] = {}
        settings = tensor_header(path)[0]["settings"]
        with safe_open(path, "pt") as file:
            for key in file.keys():  # noqa: SIM118 (it is no mapping)
                repeat, fold, name = key.split(".", 2)
                folds.setdefault(f"{repeat}.{fold}", {})[name] = file.get_tensor(key)
        models = {}
        for key, tensors in folds.items():
            repeat, fold = key.split(".")
            models[int(repeat), int(fold)] = learner.restore(settings[key], tensors)
        return cls(learner.head, models)

    def predict(self, places: pl.DataFrame, bags_of: BagsOf) -> pl.DataFrame:
        """Adds predictions to `places`, whose `repeat` and `fold` name the model for a `sample`."""
        folds = places.sort("repeat", "fold", "sample").partition_by("repeat", "fold")
        outputs = [
            self.output((fold["repeat"][0], fold["fold"][0]), bags_of(fold["sample"].to_list()))
            for fold in folds
        ]
        return pl.concat(folds).hstack(output_table(outputs))

    def output(self, fold: tuple[int, int], bags: Bags) -> Output:
        return self.models[fold].output(bags)
