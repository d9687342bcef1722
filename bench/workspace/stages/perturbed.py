"""The perturbed stage: a feature set again, for each perturbation of the scored images."""

from bench.cohort.manifest import scored_samples
from bench.compute.files import read_json, write_json
from bench.compute.frames import read_frame
from bench.features.encoded import update_encoded
from bench.features.store import FeatureStore
from bench.spec.params import Robustness
from bench.workspace.layout import Workspace
from bench.workspace.stages.features import recipe_of


def run(workspace: Workspace, slug: str) -> None:
    told = read_json(workspace.stage_settings(f"perturbed/{slug}"))
    recipe = recipe_of(workspace, slug, read_json(workspace.stage_settings(f"features/{slug}")))
    samples = scored_samples(read_frame(workspace.manifest))
    root, settings = workspace.image_root(workspace.params().cohort), Robustness(**told["settings"])
    for name in told["perturbations"]:
        changed = recipe._replace(perturbation=(name, settings, told["method"]))
        update_encoded(FeatureStore(workspace.feature_folder(slug, name)), samples, root, changed)
    write_json(workspace.perturbed / slug / "record.json", told)
