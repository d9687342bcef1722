"""Checks a candidate against the catalogues and the cohort, and enters it in the registry."""

from pathlib import Path
from typing import Any

from bench.compute.progress import say
from bench.features.catalogue import ENCODERS, TIMM_PREFIX
from bench.heads.catalogue import HEADS, needs_order
from bench.spec.candidate import HDAB, RANDOM_WEIGHTS, Candidate, Folders
from bench.spec.errors import SettingsError, not_one_of
from bench.spec.masks import Masks
from bench.spec.matrix import expand_matrix
from bench.spec.params import Cohort
from bench.spec.paths import on_disk
from bench.spec.plugin import ESTIMATOR
from bench.spec.settings_file import check_settings, read_yaml
from bench.spec.view import FIELD_TILES
from bench.workspace.layout import Workspace
from bench.workspace.plugin_pins import check_own_head, keep_copies, with_encoder_pin, with_head_pin
from bench.workspace.registry import Registry

_OWN = " Name one of your own as module:attribute."


def read_candidates(files: list[Path], cohort: Cohort, workspace: Workspace) -> list[Candidate]:
    """Raises one error for the problems of all the files."""
    candidates: dict[str, Candidate] = {}
    problems: list[str] = []
    for file in dict.fromkeys(files):
        try:
            found = checked_candidates(*read_yaml(file), str(file), file.parent, cohort, workspace)
        except SettingsError as error:
            problems += error.problems
            continue
        for candidate in found:
            if candidates.setdefault(candidate.name, candidate) is not candidate:
                problems.append(f'{file}: name: "{candidate.name}" is given twice. Rename one.')
    if problems:
        raise SettingsError.listing(list(dict.fromkeys(problems)))
    return list(candidates.values())


def checked_candidates(
    given: Any, text: str, source: str, start: Path, cohort: Cohort, workspace: Workspace
) -> list[Candidate]:
    """Those of one file's content, whose relative paths begin at `start`."""
    candidates: list[Candidate] = []
    problems: list[str] = []
    for cell in expand_matrix(given, source):
        faults = []
        try:
            candidate = check_settings(
                with_head_pin(cell, start, workspace), Candidate, source, text
            )
            faults = candidate_faults(candidate, cohort)
            candidate = _with_stored_paths(candidate, start, workspace, faults)
            check_own_head(workspace, candidate, len(cohort.classes))
            candidates.append(with_encoder_pin(candidate, start, workspace))
        except SettingsError as error:
            faults += error.problems
        problems += [
            each if each.startswith((f"{source}:", f"{source},")) else f"{source}: {each}"
            for each in faults
        ]
    if problems:
        raise SettingsError.listing(list(dict.fromkeys(problems)))
    return candidates


def enter(registry: Registry, candidate: Candidate, workspace: Workspace) -> None:
    registry.add(candidate.name, *registered_form(registry, candidate, workspace))


def registered_form(
    registry: Registry, candidate: Candidate, workspace: Workspace
) -> tuple[list[str], dict[str, Any]]:
    """The slugs of its feature sets, which are added where they are new, and its definition.

    Defaults are written out, so that a later change of them cannot alter a stored candidate.
    """
    encoder = candidate.encoder
    if candidate.finetune and candidate.view.name == "tiles" and not candidate.view.max_tiles:
        # Every tile of a slide, as pixels, would take gigabytes.
        say(f"{candidate.name}: fine-tuning keeps at most {FIELD_TILES} tiles (view.max_tiles).")
        capped = candidate.view.model_copy(update={"max_tiles": FIELD_TILES})
        candidate = candidate.model_copy(update={"view": capped})
    definition = candidate.model_dump(exclude={"name"}, exclude_none=True) | {
        part: getattr(candidate, part).written_out()
        for part in ("encoder", "view", "pooling", "solver")
    }
    if candidate.is_estimator:
        definition["solver"] = {"name": ESTIMATOR}
    keep_copies(workspace, definition)
    sets: list[tuple[str, dict[str, Any]]]
    if encoder.features:
        del definition["view"]
        sets = [(f"imported-{Path(each).name}", {"folder": each}) for each in _folders(candidate)]
    else:
        source = (
            {"own": definition["encoder"]}
            if encoder.pin
            else {"encoder": encoder.name, **_source(registry, candidate, workspace)}
        )
        kind = ""
        if candidate.finetune:
            source["pixels"], kind = True, "-pixels"
        sets = [
            (f"{encoder.name}-{view.name}{kind}", source | {"view": view.written_out()})
            for view in candidate.view.parts
        ]
    return [registry.add_feature_set(*each) for each in sets], definition


def head_problem(head: str, cohort: Cohort, pin: dict[str, Any] | None = None) -> str | None:
    if cohort.nominal and needs_order(head, pin):
        return f"{head} needs ordered classes, and this cohort is nominal."
    return None


def _source(registry: Registry, candidate: Candidate, workspace: Workspace) -> dict[str, Any]:
    """A timm model is pinned when it is first submitted, and keeps that pin."""
    encoder = candidate.encoder
    if encoder.name == HDAB:
        return {"masks": (encoder.masks or Masks()).model_dump()}
    source = {"weights": encoder.weights} if encoder.weights else {}
    if encoder.name in ENCODERS:
        return source
    for each in registry.feature_sets.values():
        if (each.get("encoder"), each.get("weights")) == (encoder.name, encoder.weights):
            return source | {"pin": each["pin"]}
    from bench.features.hub import pin_timm_model

    try:
        random = encoder.weights == RANDOM_WEIGHTS
        local = workspace.locate(encoder.weights) if encoder.weights and not random else None
        pin = pin_timm_model(str(encoder.name), local, random)
    except SettingsError as error:
        raise SettingsError(f'the candidate "{candidate.name}": encoder: {error}') from None
    return source | {"pin": pin.model_dump(mode="json", exclude={"weights": {"path"}})}


def _folders(candidate: Candidate) -> list[str]:
    features = candidate.encoder.features
    if isinstance(features, Folders):
        return [features.whole, features.tiles]
    return [features] if features else []


def _with_stored_paths(
    candidate: Candidate, start: Path, workspace: Workspace, faults: list[str]
) -> Candidate:
    def stored(key: str, typed: str) -> str:
        path = on_disk(start / Path(typed).expanduser())
        # A clone has the features of a registered source, though not the source itself.
        sources = Registry.load(workspace).feature_sets.values()
        known = any(
            workspace.stored_path(path) in each.get("own", each).values() for each in sources
        )
        one_file = key == "weights" or path.suffix.lower() == ".parquet"
        if not (known or (path.exists() if one_file else path.is_dir())):
            kind = "file or folder" if one_file else "folder"
            faults.append(
                f"encoder.{key}: there is no {kind} {path}. "
                "A relative path starts at the candidate's file."
            )
        return workspace.stored_path(path)

    encoder = candidate.encoder
    folders = [stored("features", each) for each in _folders(candidate)]
    changes: dict[str, Any] = {}
    if encoder.weights and encoder.weights != RANDOM_WEIGHTS:
        path = stored("weights", encoder.weights)
        changes["weights"] = f"./{path}" if path == RANDOM_WEIGHTS else path
    if folders:
        both = len(folders) == 2
        changes["features"] = Folders(whole=folders[0], tiles=folders[1]) if both else folders[0]
    return candidate.model_copy(update={"encoder": encoder.model_copy(update=changes)})


def candidate_faults(candidate: Candidate, cohort: Cohort) -> list[str]:
    faults = []
    encoder, known = candidate.encoder.name, [HDAB, *ENCODERS]
    if encoder is not None and encoder not in known and ":" not in encoder:
        faults.append(f"encoder: {not_one_of(encoder, [*known, TIMM_PREFIX + '<model>'])}{_OWN}")
    pin = candidate.head_pin.model_dump() if candidate.head_pin else None
    if not pin and candidate.head not in HEADS:
        faults.append(f"head: {not_one_of(candidate.head, HEADS)}{_OWN}")
    elif problem := head_problem(candidate.head, cohort, pin):
        faults.append(f"head: {problem} Use softmax.")
    return faults
