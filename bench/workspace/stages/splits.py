"""The splits stage, and the audited splits that later stages start from."""

from typing import NamedTuple

import polars as pl

from bench.cohort.manifest import scored_samples
from bench.compute.files import read_json, write_json
from bench.compute.frames import read_frame, write_frame
from bench.compute.progress import say
from bench.spec.errors import BenchError
from bench.spec.protocol import Holdout, Protocol
from bench.splits.audit import audit, require_pass, split_hash
from bench.splits.checks import Check
from bench.splits.drawing import draw_splits
from bench.splits.folds import Splits
from bench.splits.site_drawing import draw_site_splits
from bench.workspace.copy_audit import audit_copies
from bench.workspace.layout import Workspace


class Audited(NamedTuple):
    manifest: pl.DataFrame
    samples: pl.DataFrame
    splits: Splits
    split_hash: str
    checks: list[Check]


def run(workspace: Workspace) -> None:
    told = read_json(workspace.stage_settings("splits"))
    manifest, protocol = read_frame(workspace.manifest), Protocol.model_validate(told["protocol"])
    samples = scored_samples(manifest)
    if protocol.holdout == "site":
        splits = draw_site_splits(manifest, told["classes"], protocol)
        say(
            f"Holding out sites: one repeat of {len(splits.outer_keys)} outer × "
            f"{splits.inner_folds} inner folds. protocol.repeats and outer_folds do not apply."
        )
    else:
        splits = draw_splits(samples, told["classes"], protocol)
    write_frame(workspace.splits, splits.to_frame(samples["sample"]))
    audited = load_audited(workspace)
    checks = [check._asdict() for check in audited.checks]
    write_json(workspace.audit, {"split_hash": audited.split_hash, "checks": checks})
    for check in audited.checks:
        if check.status == "warn":
            say(f"Audit warning, {check.check}: {check.detail}")


def audit_stored(workspace: Workspace) -> list[Check]:
    return [*audit(*_stored(workspace)), audit_copies(workspace)]


def load_audited(workspace: Workspace) -> Audited:
    """The only way to the stored splits, so nothing trains or is ranked on a leak."""
    manifest, splits, *_ = stored = _stored(workspace)
    checks = [*audit(*stored), audit_copies(workspace)]
    require_pass(checks)
    return Audited(
        manifest, scored_samples(manifest), Splits.from_frame(splits), split_hash(*stored), checks
    )


def _stored(workspace: Workspace) -> tuple[pl.DataFrame, pl.DataFrame, list[str], Holdout]:
    told = workspace.stage_settings("splits")
    if not all(file.exists() for file in (workspace.manifest, workspace.splits, told)):
        raise BenchError("There are no splits yet. Run `dvc repro splits`.")
    settings = read_json(told)
    tables = read_frame(workspace.manifest), read_frame(workspace.splits)
    return *tables, settings["classes"], settings["protocol"]["holdout"]
