"""Checks a candidate against the catalogues and the cohort, and enters it in the registry."""

from pathlib import Path
from typing import Any

from bench.features.catalogue import ENCODERS, TIMM_PREFIX
from bench.heads.catalogue import HEADS, POOLINGS
from bench.spec.candidate import Candidate
from bench.spec.errors import SettingsError, not_one_of
from bench.spec.params import Cohort
from bench.spec.settings_file import load_settings
from bench.workspace.layout import Workspace
from bench.workspace.registry import Registry


def read_candidates(files: list[Path], cohort: Cohort, workspace: Workspace) -> list[Candidate]:
    """Raises one error for the problems of all the files."""
    candidates, problems = [], []
    first_with_name: dict[str, Path] = {}
    for file in dict.fromkeys(files):
        try:
            candidate = load_settings(file, Candidate)
        except SettingsError as error:
            problems.append(str(error))
            continue
        faults = _faults(candidate, cohort)
        if (first := first_with_name.setdefault(candidate.name, file)) != file:
            faults.append(f'name: "{candidate.name}" is also in {first}. Rename one.')
        if candidate.encoder.features:
            folder = file.parent / Path(candidate.encoder.features).expanduser()
            if not folder.is_dir():
                faults.append(
                    f"encoder.features: there is no folder {folder}. "
                    "A relative path starts at the candidate's file."
                )
            encoder = candidate.encoder.model_copy(
                update={"features": workspace.stored_path(folder)}
            )
            candidate = candidate.model_copy(update={"encoder": encoder})
        candidates.append(candidate)
        problems += [f"{file}: {fault}" for fault in faults]
    if problems:
        raise SettingsError.listing(problems)
    return candidates


def enter(registry: Registry, candidate: Candidate) -> None:
    """Defaults are written out, so that a later change of them cannot alter a stored candidate."""
    definition = candidate.model_dump(exclude={"name"}, exclude_none=True)
    definition["grid"] = candidate.full_grid.model_dump()
    if candidate.encoder.features:
        del definition["view"]
        title = f"imported-{Path(candidate.encoder.features).name}"
        feature_set: dict[str, Any] = {"folder": candidate.encoder.features}
    else:
        name = str(candidate.encoder.name)
        title = f"{name}-{candidate.view.name}"
        definition["view"] = candidate.view.written_out()
        feature_set = {"encoder": name, "view": definition["view"], **_pin(registry, name)}
    registry.add(candidate.name, registry.add_feature_set(title, feature_set), definition)


def _pin(registry: Registry, encoder: str) -> dict[str, Any]:
    """A timm model is pinned when it is first submitted, and keeps that pin."""
    if encoder in ENCODERS:
        return {}
    for feature_set in registry.feature_sets.values():
        if feature_set.get("encoder") == encoder:
            return {"pin": feature_set["pin"]}
    from bench.features.hub import pin_timm_model

    return {"pin": pin_timm_model(encoder).model_dump(mode="json")}


def _faults(candidate: Candidate, cohort: Cohort) -> list[str]:
    faults = []
    encoder = candidate.encoder.name
    if encoder is not None and encoder not in ENCODERS and not encoder.startswith(TIMM_PREFIX):
        faults.append(f"encoder: {not_one_of(encoder, [*ENCODERS, TIMM_PREFIX + '<model>'])}")
    if candidate.pooling.name not in POOLINGS:
        faults.append(f"pooling: {not_one_of(candidate.pooling.name, POOLINGS)}")
    if candidate.head not in HEADS:
        faults.append(f"head: {not_one_of(candidate.head, HEADS)}")
    elif problem := head_problem(candidate.head, cohort):
        faults.append(f"head: {problem} Use softmax.")
    return faults


def head_problem(head: str, cohort: Cohort) -> str | None:
    if cohort.nominal and HEADS[head].needs_order:
        return f"{head} needs ordered classes, and this cohort is nominal."
    return None
