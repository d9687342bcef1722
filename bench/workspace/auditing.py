"""`bench audit` in a workspace: the splits, then what features and results add."""

from bench.cohort.manifest import scored_samples
from bench.compute.frames import read_frame
from bench.splits.checks import Check
from bench.workspace.control_checks import control_checks
from bench.workspace.feature_checks import feature_checks
from bench.workspace.layout import Workspace
from bench.workspace.stages.splits import audit_stored


def audit_workspace(workspace: Workspace) -> list[Check]:
    checks = audit_stored(workspace)
    if any(check.status == "fail" for check in checks):
        return checks
    samples = scored_samples(read_frame(workspace.manifest))
    return [
        *checks,
        *feature_checks(workspace, samples, workspace.params()),
        *control_checks(workspace),
    ]
