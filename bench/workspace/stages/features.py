"""The features stage, once for each feature set."""

from typing import Any

import polars as pl

from bench.compute.files import read_json
from bench.compute.frames import read_frame
from bench.features.encoded import Images, Recipe, update_encoded
from bench.features.hdab import HdabExtractor
from bench.features.imported import update_imported
from bench.features.neural import NeuralExtractor
from bench.features.pixels import PixelExtractor
from bench.features.store import FeatureStore
from bench.spec.masks import Masks
from bench.spec.view import View
from bench.workspace.layout import Workspace
from bench.workspace.plugins import own_extractor
from bench.workspace.weights import stored_encoder


def run(workspace: Workspace, slug: str) -> None:
    told = read_json(workspace.stage_settings(f"features/{slug}"))
    manifest = read_frame(workspace.manifest)
    store = FeatureStore(workspace.feature_folder(slug))
    if "folder" in told:
        folder = workspace.locate(told["folder"])
        update_imported(store, manifest, folder, told["hashes"], told["method"])
    else:
        samples = manifest.filter(pl.col("status") != "excluded")
        update_encoded(store, samples, images_of(workspace), recipe_of(workspace, slug, told))


def images_of(workspace: Workspace) -> Images:
    return Images(workspace.image_root(workspace.params().cohort), workspace.thumbnails)


def recipe_of(workspace: Workspace, slug: str, told: dict[str, Any]) -> Recipe:
    """A feature set keeps the precision that it began with."""
    view = View.model_validate(told["view"])
    if "masks" in told:
        return Recipe(HdabExtractor(Masks.model_validate(told["masks"])), view, told["method"])
    if "own" in told:
        return Recipe(own_extractor(workspace, told), view, told["method"])
    encoder = stored_encoder(workspace, slug)
    if "pixels" in told:
        return Recipe(PixelExtractor(encoder), view, told["method"])
    precision = FeatureStore(workspace.feature_folder(slug)).record().get("precision")
    return Recipe(NeuralExtractor(encoder, precision), view, told["method"])
