"""The perturbed stage: a feature set again, for each perturbation of the scored fields."""

from bench.cohort.kinds import has_slides
from bench.cohort.manifest import scored_samples
from bench.compute.files import digest, read_json, write_json
from bench.compute.frames import read_frame
from bench.features.encoded import update_encoded
from bench.features.spreading import open_extractors
from bench.features.store import FeatureStore
from bench.images.perturbations import DAB_REMOVED, NOT_FOR_SLIDES
from bench.spec.errors import SettingsError
from bench.spec.params import Robustness
from bench.workspace.layout import Workspace
from bench.workspace.stages.features import images_of, recipe_of


def run(workspace: Workspace, slug: str) -> None:
    told = read_json(workspace.stage_settings(f"perturbed/{slug}"))
    features = read_json(workspace.stage_settings(f"features/{slug}"))
    samples = scored_samples(read_frame(workspace.manifest))
    if "view" in features and not has_slides(samples):
        recipe, settings = recipe_of(workspace, slug, features), Robustness(**told["settings"])
        with open_extractors(recipe) as extractors:
            images, names = images_of(workspace), told["perturbations"]
            for done, name in enumerate(names):
                store = FeatureStore(workspace.feature_folder(slug, name))
                changed = recipe._replace(perturbation=(name, settings, told["method"]))
                update_encoded(store, samples, images, changed, extractors, None, len(names) - done)
    elif told["perturbations"] == [DAB_REMOVED]:
        # Only maps are wanted. They depend on this record, and so are redrawn with a new slide.
        told["images"] = digest(samples.select("sample", "sha256", "mpp").rows())
    else:
        raise SettingsError(NOT_FOR_SLIDES)
    write_json(workspace.perturbed / slug / "record.json", told)
