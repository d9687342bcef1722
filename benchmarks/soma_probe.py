"""soma's five-fold probe on ResNet-50. It runs in soma's own environment, in a folder that holds
dataset.csv and splits.csv, and prints when its extraction began and ended."""

import json
import time
from pathlib import Path

from slide2vec.encoders.base import TimmTileEncoder
from slide2vec.encoders.registry import register_encoder
from soma.cli import main

MOMENTS: list[float] = []


@register_encoder(
    "resnet50-a1",
    encode_dim=2048,
    input_size=224,
    supported_spacing_um=None,
    precision="fp32",
    supports_variable_input_size=False,
    patch_size=32,
)
class ResNet50(TimmTileEncoder):
    patch_size = (32, 32)

    def __init__(self, **options: str) -> None:
        super().__init__("resnet50.a1_in1k", **options)

    def encode_tiles(self, batch: object) -> object:
        MOMENTS.append(time.time())
        features = super().encode_tiles(batch)
        MOMENTS.append(time.time())
        return features


if __name__ == "__main__":
    experiment = {
        "run": {"output_dir": "runs"},
        "cohort": {"records": "dataset.csv", "splits": "splits.csv"},
        "features": {"encoder": "resnet50-a1"},
        "learner": {
            "name": "mil",
            "params": {
                "head": "multiclass_classification",
                # Its default of 0.0003 has not converged after its 50 epochs.
                "optimizer": {"name": "adamw", "params": {"lr": 0.01}},
            },
        },
    }
    Path("experiment.yaml").write_text(json.dumps(experiment))
    main(["run", "experiment.yaml"])
    Path("extraction.json").write_text(json.dumps(MOMENTS[-1] - MOMENTS[0]))
