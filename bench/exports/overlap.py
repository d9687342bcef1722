"""Which new samples were in training, and so cannot count as external."""

from collections.abc import Sequence
from pathlib import Path

from bench.cohort.rows import Row
from bench.compute.progress import track
from bench.compute.threads import threaded_map
from bench.exports.marks import bag_digests
from bench.exports.storing import Export
from bench.exports.supplies import imported_entries
from bench.images.copies.signatures import signature_of
from bench.images.reading import read_rgb
from bench.images.sources import FIELD
from bench.spec.errors import BenchError, SettingsError
from bench.spec.phrases import counted, first_few

IMAGE, NEAR_COPY, FEATURES = "image", "near copy", "features"
PATIENT, RELATED = "patient", "related"
_REASONS = {
    IMAGE: "the image was in training",
    NEAR_COPY: "the image is a near copy of one in training",
    FEATURES: "the features were in training",
    PATIENT: "the patient was in training",
    RELATED: "another sample of this patient was in training",
}
Seen = dict[Row, str]


def seen_in_training(rows: Sequence[Row], export: Export, folders: dict[str, Path]) -> Seen:
    """The strongest sign for each row that has one."""
    marks = export.marks
    seen = {row: PATIENT for row in rows if row.patient and marks.has_patient(row.patient)}
    sound = [row for row in rows if not row.problem]
    for features in export.description.imported:
        entries = imported_entries(sound, features, folders.get(features.name))
        for row, entry in track(entries, len(sound), "Comparing features with training"):
            if not isinstance(entry, BenchError) and marks.has_content(bag_digests(entry.features)):
                seen[row] = FEATURES

    def sign_in_image(row: Row) -> str | None:
        if marks.has_content([row.sha256, row.pixels]):
            return IMAGE
        if not (marks.outlines.root and row.kind == FIELD and row.pixels):
            return None
        signature = signature_of(read_rgb(Path(str(row.path))))
        return NEAR_COPY if marks.outlines.have_copy(signature) else None

    signs = track(threaded_map(sign_in_image, rows), len(rows), "Comparing images with training")
    return seen | {row: sign for row, sign in zip(rows, signs, strict=True) if sign}


def without_id_matches(seen: Seen, export: Export) -> Seen:
    """For ids from another numbering, which a training image under a training id disproves."""
    kept = {row: sign for row, sign in seen.items() if sign != PATIENT}
    if both := [str(row.sample) for row in kept if export.marks.has_patient(row.patient or "")]:
        raise SettingsError(
            f"--other-patients cannot hold: {first_few(both)} matched training by content as well "
            "as by patient id. Use --leave-out-seen alone."
        )
    return kept


def with_relatives(seen: Seen, components: dict[Row, str]) -> Seen:
    """A training image under a new id shows that its patient was in training, with all samples."""
    tainted = {components[row] for row in seen}
    return {row: seen.get(row, RELATED) for row, own in components.items() if own in tainted}


def refusal(seen: Seen, samples: int) -> BenchError:
    lines = [
        f"This is no external validation: {len(seen):,} of {counted(samples, 'sample')} overlap "
        "with training, so nothing was scored.",
        *(
            f'{row.where}: "{row.sample}" of patient "{row.patient}": {_REASONS[sign]}.'
            for row, sign in seen.items()
        ),
        "--leave-out-seen scores the others, and --no-score only predicts.",
    ]
    if PATIENT in seen.values():
        lines.append(
            "If these are other people whose ids only happen to match, say so with "
            "--other-patients."
        )
    return BenchError("\n".join(lines))
