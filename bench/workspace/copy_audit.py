"""The audit's line on the near-duplicates that the inventory found."""

from bench.cohort.near_duplicates import DISMISSED, REPORTED, unexpected
from bench.compute.files import read_json
from bench.compute.frames import read_frame
from bench.spec.phrases import counted
from bench.splits.checks import Check
from bench.workspace.layout import Workspace

_NAME = "similar_images"


def audit_copies(workspace: Workspace) -> Check:
    if not workspace.copy_record.exists():
        return Check(_NAME, "warn", 0, "not searched: run `dvc repro` where the images are")
    record, pairs = read_json(workspace.copy_record), read_frame(workspace.copy_pairs)
    shown, notes = unexpected(pairs), []
    if dismissed := len(pairs.filter(status=DISMISSED)):
        notes.append(f"{counted(dismissed, 'pair')} dismissed by cohort.not_copies")
    if record["others"]:
        notes.append(f"{counted(record['others'], 'slide')} checked for identical copies only")
    if shown.is_empty():
        clean = f"none among {counted(record['fields'], 'image')}, outside declared fields"
        clean = clean if record["fields"] else "nothing to search: the cohort gives no fields"
        return Check(_NAME, "pass", 0, "; ".join([clean, *notes]))
    fate = "kept together"
    if REPORTED in shown["status"]:
        fate = "NOT kept together, as cohort.near_duplicates is `report`"
    sheet = workspace.copies.relative_to(workspace.root).as_posix()
    found = (
        f"{counted(len(shown), 'pair')} of near-duplicates, {shown['across_patients'].sum():,} "
        f"across patients, {fate}. See {sheet}/sheet-1.png, or query near_duplicates"
    )
    return Check(_NAME, "warn", len(shown), "; ".join([found, *notes]))
