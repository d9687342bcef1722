"""The features stage, once for each feature set."""

import polars as pl

from bench.compute.files import read_json
from bench.compute.frames import read_frame
from bench.features.encoded import update_encoded
from bench.features.encoders import Encoder
from bench.features.imported import update_imported
from bench.features.store import FeatureStore
from bench.spec.candidate import View
from bench.workspace.layout import Workspace


def run(workspace: Workspace, slug: str) -> None:
    told = read_json(workspace.stage_settings(f"features/{slug}"))
    samples = read_frame(workspace.manifest).filter(pl.col("status") != "excluded")
    store = FeatureStore(workspace.features / slug)
    if "folder" in told:
        folder = workspace.locate(told["folder"])
        update_imported(store, samples, folder, told["hashes"], told["method"])
    else:
        root = workspace.image_root(workspace.params().cohort)
        encoder, view = Encoder.model_validate(told["encoder"]), View.model_validate(told["view"])
        update_encoded(store, samples, root, encoder, view, told["method"])
