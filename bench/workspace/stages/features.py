"""The features stage, once for each feature set."""

from functools import partial
from typing import Any

import polars as pl

from bench.compute.executor import precision_for_new_features
from bench.compute.files import read_json
from bench.compute.frames import read_frame
from bench.features.encoded import Companion, Images, update_encoded
from bench.features.hdab import HdabExtractor
from bench.features.imported import update_imported
from bench.features.neural import NeuralExtractor
from bench.features.pixels import PixelExtractor
from bench.features.recipe import Recipe
from bench.features.spreading import open_extractors
from bench.features.store import FeatureStore
from bench.spec.masks import Masks
from bench.spec.view import View
from bench.workspace.layout import Workspace
from bench.workspace.plugins import own_extractor
from bench.workspace.registry import Registry
from bench.workspace.seen_files import load_seen, stamp
from bench.workspace.weights import stored_encoder


def run(workspace: Workspace, slug: str) -> None:
    told = read_json(workspace.stage_settings(f"features/{slug}"))
    manifest = read_frame(workspace.manifest)
    store = FeatureStore(workspace.feature_folder(slug))
    if "folder" in told:
        folder = workspace.locate(told["folder"])
        update_imported(store, manifest, folder, told["hashes"], told["method"])
        return
    samples, recipe = (
        manifest.filter(pl.col("status") != "excluded"),
        recipe_of(workspace, slug, told),
    )
    ahead = _ahead(workspace, slug)
    if ahead.record() == recipe.record():
        ahead.move_parts_to(store)
    companion = _companion(workspace, slug, recipe)
    with open_extractors(recipe) as extractors:
        update_encoded(store, samples, images_of(workspace), recipe, extractors, companion)
    ahead.delete()
    _drop_abandoned(workspace)


def images_of(workspace: Workspace) -> Images:
    untouched = {
        (path, sha256): partial(_has_stamp, path, noted)
        for each in load_seen(workspace).values()
        for path, (noted, sha256, *_) in each["files"].items()
    }
    return Images(workspace.image_root(workspace.params().cohort), workspace.thumbnails, untouched)


def _has_stamp(path: str, noted: object) -> bool:
    return stamp(path) == noted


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
    extractor = NeuralExtractor(
        encoder, _precision(workspace, slug) or precision_for_new_features()
    )
    return Recipe(extractor, view, told["method"], weights=encoder.weights)


def _precision(workspace: Workspace, slug: str) -> str | None:
    store = FeatureStore(workspace.feature_folder(slug))
    return (store.record() or _ahead(workspace, slug).record()).get("precision")


def _ahead(workspace: Workspace, slug: str) -> FeatureStore:
    """Bags that another set's stage made for this one. A stage writes no other's output."""
    return FeatureStore(workspace.local / "ahead" / slug)


def _drop_abandoned(workspace: Workspace) -> None:
    """Bags that wait for a set that has since been purged, or whose submit was undone."""
    sets = Registry.load(workspace).feature_sets
    for folder in workspace.local.glob("ahead/*"):
        if folder.name not in sets:
            FeatureStore(folder).delete()


def _companion(workspace: Workspace, slug: str, recipe: Recipe) -> Companion | None:
    """A set that differs only in having the other view; one that is still new, if there is one."""
    sets = Registry.load(workspace).feature_sets
    companions = [
        Companion(view, FeatureStore(workspace.feature_folder(other)), _ahead(workspace, other))
        for other, each in sets.items()
        if each | {"view": None} == sets.get(slug, {}) | {"view": None}
        and (view := View.model_validate(each["view"])).name != recipe.view.name
        and _precision(workspace, other) in (None, recipe.extractor.precision)
    ]
    return min(companions, key=lambda each: bool(each.store.record()), default=None)
