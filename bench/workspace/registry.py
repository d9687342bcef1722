"""The registry: every candidate ever submitted, the sweeps, and the feature sets that they use.

A definition is never changed. Submitting a name again adds a version and hides the one before,
which procedures still choose among. Its `stages` key is what dvc.yaml iterates over.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from bench.compute.files import read_json, write_json
from bench.compute.formats import damaged
from bench.spec.errors import SettingsError, suggestion
from bench.workspace.layout import Workspace

CONTROLS = "controls"
FEATURE_STAGES = ("features", "perturbed")


@dataclass
class Registration:
    submitted_as: str
    version: int
    status: Literal["active", "withdrawn", "replaced"]
    features: list[str]  # the slug of its feature set; of two, the whole field's first
    definition: dict[str, Any]
    analyses: list[str] = field(default_factory=list)  # the further stages that were asked for

    @property
    def name(self) -> str:
        return (
            f"{self.submitted_as}@{self.version}"
            if self.status == "replaced"
            else self.submitted_as
        )


@dataclass
class Registry:
    """Keyed by slugs, which alone reach file names, commands and DVC."""

    candidates: dict[str, Registration] = field(default_factory=dict)
    feature_sets: dict[str, dict[str, Any]] = field(default_factory=dict)
    purged: list[str] = field(default_factory=list)
    sweeps: dict[str, dict[str, Any]] = field(default_factory=dict)
    withdrawn_sweeps: list[str] = field(default_factory=list)
    permutations: int = 0  # for the candidates with controls

    @classmethod
    def load(cls, workspace: Workspace) -> "Registry":
        try:
            stored = read_json(workspace.registry)
            candidates = {slug: Registration(**each) for slug, each in stored["candidates"].items()}
            rest = ("feature_sets", "purged", "sweeps", "withdrawn_sweeps", "permutations")
            return cls(candidates, **{key: stored[key] for key in rest})
        except (ValueError, KeyError, TypeError, AttributeError):
            remedy, copy = "Restore it from git", spare_registry(workspace)
            if copy.exists():
                remedy = f"Copy {copy}, the last good one, over it; or restore it from git"
            raise damaged(workspace.registry, f"{remedy}.") from None

    def save(self, workspace: Workspace) -> None:
        write_json(workspace.registry, self.stored())
        self.keep_copy(workspace)

    def keep_copy(self, workspace: Workspace) -> None:
        """Nothing can rebuild the registry, and git has it only as of the last commit."""
        write_json(spare_registry(workspace), self.stored())

    def stored(self) -> dict[str, Any]:
        stages = {
            "features": list(self.feature_sets),
            "evaluate": {slug: _two_paths(each) for slug, each in self.candidates.items()},
            "sweep": list(self.sweeps),
            "perturbed": list(self.perturbed_sets()),
        } | {
            analysis: {
                s: _two_paths(c) for s, c in self.candidates.items() if analysis in c.analyses
            }
            for analysis in ("robustness", "explain", CONTROLS)
        }
        return {**asdict(self), "stages": stages}

    def perturbed_sets(self) -> dict[str, set[str]]:
        """The feature sets that analyses perturb, each with those analyses."""
        sets: dict[str, set[str]] = {}
        for each in self.candidates.values():
            if analyses := set(each.analyses) - {CONTROLS}:
                for slug in each.features:
                    sets.setdefault(slug, set()).update(analyses)
        return sets

    def needing(self, stage: str, slug: str) -> Iterator[tuple[str, dict[str, Any]]]:
        """The name and definition of each candidate and each sweep's variant that needs a stage."""
        of_features = stage in FEATURE_STAGES
        for own, each in self.candidates.items():
            if slug in each.features if of_features else stage != "sweep" and slug == own:
                yield each.name, each.definition
        for own, sweep in self.sweeps.items():
            for variant in sweep["variants"]:
                if slug in variant["features"] if of_features else (stage, slug) == ("sweep", own):
                    yield sweep["name"], variant["definition"]

    def add_feature_set(self, title: str, definition: dict[str, Any]) -> str:
        slug = next((slug for slug, each in self.feature_sets.items() if each == definition), None)
        slug = slug or _new_slug(title, self.feature_sets)
        self.feature_sets[slug] = definition
        return slug

    def add(self, name: str, features: list[str], definition: dict[str, Any]) -> None:
        versions = [each for each in self.candidates.values() if each.submitted_as == name]
        for each in versions:
            same = (each.features, each.definition) == (features, definition)
            each.status = "active" if same else "replaced"
        if not any(each.status == "active" for each in versions):
            version = 1 + max((each.version for each in versions), default=0)
            slug = _new_slug(name if version == 1 else f"{name}-v{version}", self.candidates)
            self.candidates[slug] = Registration(name, version, "active", features, definition)

    def find(self, name: str) -> str:
        slugs = {each.name: slug for slug, each in self.candidates.items()}
        if name not in slugs:
            raise SettingsError(
                f'No candidate is named "{name}".{suggestion(name, slugs)} See `bench candidates`.'
            )
        return slugs[name]

    def purge(self, slug: str) -> None:
        self.purged.append(self.candidates.pop(slug).name)
        self.drop_unused_features()

    def sweep_slug(self, name: str) -> str:
        """That of the sweep with this name, or else a new one."""
        named = (slug for slug, each in self.sweeps.items() if each["name"] == name)
        return next(named, None) or _new_slug(name, self.sweeps)

    def sweep_features(self, slug: str) -> set[str]:
        return {each for variant in self.sweeps[slug]["variants"] for each in variant["features"]}

    def drop_unused_features(self) -> None:
        used = {slug for each in self.candidates.values() for slug in each.features}
        used = used.union(*map(self.sweep_features, self.sweeps))
        self.feature_sets = {slug: each for slug, each in self.feature_sets.items() if slug in used}


def spare_registry(workspace: Workspace) -> Path:
    return workspace.local / "last-good-registry.json"


def _two_paths(candidate: Registration) -> dict[str, str]:
    """DVC wants the same number of distinct dependencies for each, so one set fills both."""
    first, *more = dict.fromkeys(candidate.features)
    return {"first": first, "second": more[0] if more else f"{first}/record.json"}


def _new_slug(title: str, taken: Collection[str]) -> str:
    """Lower case, because some file systems ignore case."""
    stem = re.sub(r"[^a-z0-9_]+", "-", title.lower()).strip("-")[:60] or "candidate"
    tries = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 3)))
    return next(slug for slug in tries if slug not in taken)
