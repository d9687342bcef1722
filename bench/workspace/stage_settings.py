"""What each stage is told. A stage reruns when its own part changes, and for no other setting."""

from typing import Any

from bench.spec.errors import SettingsError
from bench.spec.params import Cohort, Params
from bench.stats.catalogue import METRICS, metrics_for
from bench.workspace.admission import head_problem
from bench.workspace.methods import STAGES
from bench.workspace.registry import CONTROLS, Registry


def stage_settings(params: Params, registry: Registry) -> dict[str, dict[str, Any]]:
    cohort = params.cohort
    settings: dict[str, dict[str, Any]] = {
        "manifest": {"cohort": cohort.model_dump()},
        "splits": {
            "protocol": params.protocol.model_dump(),
            "classes": cohort.classes,
            "nominal": cohort.nominal,
        },
        "board": {"params": params.model_dump()},
    }
    problems = []
    for slug, each in registry.candidates.items():
        if problem := _head_problem(each.definition, cohort):
            problems.append(f"params.yaml: {problem} Run `bench withdraw --purge {each.name}`.")
        settings[f"evaluate/{slug}"] = {
            "candidate": {"name": each.submitted_as, **each.definition},
            "features": each.features,
            "classes": cohort.classes,
            "metric": cohort.main_metric,
            "seed": params.protocol.seed,
        }
        for analysis in each.analyses:
            settings[f"{analysis}/{slug}"] = (
                {"protocol": params.protocol.model_dump(), "permutations": registry.permutations}
                if analysis == CONTROLS
                else {"settings": params.robustness.model_dump()}
            )
    for slug, sweep in registry.sweeps.items():
        definitions = [variant["definition"] for variant in sweep["variants"]]
        unordered = cohort.nominal and sweep["response"] in set(METRICS) - set(metrics_for(True))
        if unordered or any(_head_problem(each, cohort) for each in definitions):
            problems.append(
                f'params.yaml: the sweep "{sweep["name"]}" needs ordered classes, and this cohort '
                f"is nominal. Run `bench withdraw {sweep['name']}`."
            )
        settings[f"sweep/{slug}"] = sweep | {
            "classes": len(cohort.classes),
            "metric": cohort.main_metric,
            "holdout": params.protocol.holdout,
            "synthetic": cohort.synthetic,
            "seed": params.protocol.seed,
            "statistics": params.statistics.model_dump(exclude={"comparisons"}),
            "evaluate": STAGES["evaluate"],  # its runs train as that stage's fits do
        }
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


def _head_problem(definition: dict[str, Any], cohort: Cohort) -> str | None:
    return head_problem(definition["head"], cohort, definition.get("head_pin"))
