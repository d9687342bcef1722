"""What each stage is told. A stage reruns when its own part changes, and for no other setting."""

from typing import Any

from bench.spec.errors import SettingsError
from bench.spec.params import Params
from bench.workspace.admission import head_problem
from bench.workspace.registry import Registry


def stage_settings(params: Params, registry: Registry) -> dict[str, dict[str, Any]]:
    cohort = params.cohort
    settings: dict[str, dict[str, Any]] = {
        "manifest": {"cohort": cohort.model_dump()},
        "splits": {"protocol": params.protocol.model_dump(), "classes": cohort.classes},
        "board": {"params": params.model_dump()},
    }
    problems = []
    for slug, each in registry.candidates.items():
        if problem := head_problem(each.definition["head"], cohort):
            problems.append(f"params.yaml: {problem} Run `bench withdraw --purge {each.name}`.")
        settings[f"evaluate/{slug}"] = {
            "candidate": {"name": each.submitted_as, **each.definition},
            "features": each.features,
            "classes": cohort.classes,
            "metric": cohort.main_metric,
            "seed": params.protocol.seed,
        }
        for analysis in each.analyses:
            settings[f"{analysis}/{slug}"] = {"settings": params.robustness.model_dump()}
    for slug, analyses in registry.perturbed_sets().items():
        from bench.images.perturbations import DAB_REMOVED, PERTURBATIONS

        needed = list(PERTURBATIONS) if "robustness" in analyses else [DAB_REMOVED]
        settings[f"perturbed/{slug}"] = {
            "perturbations": needed,
            "settings": params.robustness.model_dump(),
        }
    if problems:
        raise SettingsError.listing(problems)
    return settings
