"""The splits stage, and the audited splits that later stages start from."""

from typing import Any, NamedTuple

import polars as pl

from bench.cohort.manifest import scored_samples
from bench.compute.files import file_digest, read_json, write_json
from bench.compute.frames import frame_notes, read_frame, write_frame
from bench.compute.progress import say
from bench.spec.errors import BenchError
from bench.spec.protocol import Protocol, Scheme
from bench.splits.adoption import Adoption
from bench.splits.audit import audit, require_pass, split_hash
from bench.splits.checks import Check
from bench.splits.confounding import site_checks
from bench.splits.drawing import draw_splits
from bench.splits.folds import Splits
from bench.splits.published import Published
from bench.splits.site_drawing import draw_site_splits
from bench.workspace.copy_audit import audit_copies
from bench.workspace.layout import Workspace


class Audited(NamedTuple):
    manifest: pl.DataFrame
    samples: pl.DataFrame
    splits: Splits
    split_hash: str
    checks: list[Check]

    @property
    def tested(self) -> pl.DataFrame:
        """The samples that have predictions: all of them, unless the split is a published one."""
        return self.samples.filter(self.splits.tested)


def run(workspace: Workspace) -> None:
    told = read_json(workspace.stage_settings("splits"))
    manifest, protocol = read_frame(workspace.manifest), Protocol.model_validate(told["protocol"])
    samples, adoption = scored_samples(manifest), _adoption(manifest, told)
    if adoption:
        splits = adoption.splits()
    elif protocol.holdout == "site":
        splits = draw_site_splits(manifest, told["classes"], protocol)
        say(
            f"Holding out sites: one repeat of {len(splits.outer_keys)} outer × "
            f"{splits.inner_folds} inner folds. protocol.repeats and outer_folds do not apply."
        )
    else:
        splits = draw_splits(samples, told["classes"], protocol)
    write_frame(workspace.splits, splits.to_frame(samples["sample"]), _origin(workspace))
    audited = load_audited(workspace)
    checks = [*(adoption.checks if adoption else ()), *audited.checks, *_sites(manifest, told)]
    record = {"split_hash": audited.split_hash, "checks": [check._asdict() for check in checks]}
    write_json(workspace.audit, record | {"notes": adoption.notes(splits) if adoption else []})
    for check in checks:
        if check.status == "warn":
            say(f"Audit warning, {check.check}: {check.brief}")


def audit_stored(workspace: Workspace) -> list[Check]:
    """With the checks that are not repeated before each evaluation."""
    settings, published = workspace.stage_settings("splits"), []
    if workspace.manifest.exists() and settings.exists():
        adoption = _adoption(read_frame(workspace.manifest), read_json(settings))
        published = adoption.checks if adoption else []
    if any(check.status == "fail" for check in published):
        return published  # it was refused, so no stored splits come from it
    stored = _stored(workspace)
    sites = _sites(stored[0], read_json(settings))
    return [*published, *audit(*stored), audit_copies(workspace), *sites]


def load_audited(workspace: Workspace) -> Audited:
    """The only way to the stored splits, so nothing trains or is ranked on a leak."""
    manifest, splits, *_ = stored = _stored(workspace)
    checks, samples = [*audit(*stored), audit_copies(workspace)], scored_samples(manifest)
    require_pass(checks)
    return Audited(
        manifest, samples, Splits.from_frame(splits, samples["sample"]), split_hash(*stored), checks
    )


def require_same_manifest(workspace: Workspace) -> None:
    """For a stage that DVC knows to depend on the manifest only through the splits' file."""
    if not frame_notes(workspace.splits).items() >= _origin(workspace).items():
        raise BenchError("The splits were drawn from another manifest. Run `dvc repro`.")


def _origin(workspace: Workspace) -> dict[str, str]:
    return {"manifest_hash": file_digest(workspace.manifest)}


def _adoption(manifest: pl.DataFrame, told: dict[str, Any]) -> Adoption | None:
    protocol = Protocol.model_validate(told["protocol"])
    if not protocol.splits:
        return None
    published = [Published(**each) for each in told["published"]]
    return Adoption(manifest, published, told["classes"], protocol, protocol.splits)


def _sites(manifest: pl.DataFrame, told: dict[str, Any]) -> list[Check]:
    return site_checks(scored_samples(manifest), ordered=not told.get("nominal"))


def _stored(workspace: Workspace) -> tuple[pl.DataFrame, pl.DataFrame, list[str], Scheme]:
    told = workspace.stage_settings("splits")
    if not all(file.exists() for file in (workspace.manifest, workspace.splits, told)):
        raise BenchError("There are no splits yet. Run `dvc repro splits`.")
    settings = read_json(told)
    tables = read_frame(workspace.manifest), read_frame(workspace.splits)
    return *tables, settings["classes"], Protocol.model_validate(settings["protocol"]).scheme
