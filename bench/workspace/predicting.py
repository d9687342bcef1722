"""`bench predict`. It needs no workspace, but reads and hashes images just as one does."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from bench.board.notes import SYNTHETIC
from bench.board.schema import Rows
from bench.cohort.manifest import reason_to_exclude
from bench.cohort.rows import Row
from bench.compute.progress import track
from bench.compute.threads import threaded_map
from bench.evaluation.ensemble import Combined
from bench.exports import inputs, overlap
from bench.exports.description import Description
from bench.exports.prediction import Predictor
from bench.exports.storing import Export
from bench.exports.suitability import settled
from bench.exports.supplies import feature_folders
from bench.exports.validation import LabelledSamples
from bench.spec.errors import BenchError, SettingsError
from bench.spec.phrases import counted, first_few
from bench.workspace.hashing import hash_image
from bench.workspace.methods import METHODS


@dataclass(frozen=True)
class Asked:
    """The options of `bench predict`."""

    weights: Sequence[str] = ()
    features: Sequence[str] = ()
    columns: dict[str, str] = field(default_factory=dict)
    root: Path | None = None
    mpp: float | None = None
    tiles: bool = False
    any_scale: bool = False
    score: bool = True
    leave_out_seen: bool = False
    other_patients: bool = False
    weight: str = "sample"
    trust_code: bool = False


class Outcome(NamedTuple):
    predictions: Rows
    notes: list[str]
    failures: list[str]
    scores: Rows | None = None  # of a labelled table in which no sample failed
    level: float | None = None  # of their intervals


def predict(folder: Path, paths: Sequence[Path], asked: Asked) -> Outcome:
    export = Export.load(folder, asked.weights, asked.trust_code)
    about = export.description
    if about.views and about.features_method != METHODS["features"]:
        raise BenchError(
            f"{folder} was made by Foldwise {about.versions.get('foldwise')}, which extracts "
            "features in another way. Install that version, or export it again."
        )
    rows, labelled = _listed(paths, about, asked)
    own_features = any(inputs.is_features(row.path or "") or row.problem for row in rows)
    folders = feature_folders(about, asked.features, own_features and not about.views)
    rows = _examined(rows, about, len(folders) < len(about.imported), asked.any_scale)
    outcome = (_validated if labelled else _predicted)(Predictor(export, folders), rows, asked)
    unscored = ["No labels were found (`--column label=HEADER`), so nothing was scored."]
    unscored *= asked.score and not labelled and inputs.is_table(paths[0])
    caveats = [*unscored, *[SYNTHETIC] * about.training.synthetic, about.use]
    return outcome._replace(notes=outcome.notes + caveats)


def _predicted(predictor: Predictor, rows: list[Row], asked: Asked) -> Outcome:
    seen, notes = _overlap(predictor, rows, asked)
    if seen:
        notes.append(
            f"{len(seen):,} of {counted(len(rows), 'sample')} overlap with training "
            "(`in_training`), so their predictions flatter the model."
        )
    predictions, failures = predictor.predict(rows)
    classes, named = predictor.export.description.classes, any(row.patient for row in rows)
    table = [
        {"sample": row.sample}
        | ({"patient": row.patient} if named else {})
        | _cells(each, classes)
        | {"in_training": seen.get(row)}
        for row, each in predictions.items()
    ]
    return Outcome(table, notes, _faults(failures))


def _validated(predictor: Predictor, rows: list[Row], asked: Asked) -> Outcome:
    """A score never rests on the samples that happened to work."""
    about = predictor.export.description
    samples = LabelledSamples(rows, about)
    if problems := {row: row.problem for row in samples.rows if row.problem}:
        raise BenchError.listing(_faults(problems))
    seen, notes = _overlap(predictor, samples.rows, asked)
    seen = overlap.with_relatives(seen, samples.components)
    notes += _admit(samples, seen, asked.leave_out_seen)
    predictions, failures = predictor.predict([row for row in samples.rows if row not in seen])
    table = [
        {"sample": row.sample, "patient": row.patient, "label": samples.label(row)}
        | _cells(each, about.classes)
        for row, each in predictions.items()
    ]
    if failures.keys() & set(samples.scorable):
        why = "Nothing was scored, because samples failed. Put them right, or remove their rows."
        return Outcome(table, [why], _faults(failures))
    scores, sampling = samples.scores(predictions, asked.weight)
    notes = [*sampling, *notes, *_nested(about)]
    return Outcome(table, notes, _faults(failures), scores, about.statistics.level)


def _overlap(predictor: Predictor, rows: list[Row], asked: Asked) -> tuple[overlap.Seen, list[str]]:
    seen = overlap.seen_in_training(rows, predictor.export, predictor.folders)
    matched = {row.patient for row, sign in seen.items() if sign == overlap.PATIENT}
    if not (asked.other_patients and matched):
        return seen, []
    return overlap.without_id_matches(seen, predictor.export), [
        f"Taken on your word to be other people: {counted(len(matched), 'patient')} with an id "
        "from training."
    ]


def _cells(prediction: Combined, classes: list[str]) -> dict[str, Any]:
    chances = zip(classes, prediction.calibrated.tolist(), strict=True)
    return {"predicted": classes[int(prediction.predicted)]} | {f"p_{k}": p for k, p in chances}


def _listed(paths: Sequence[Path], about: Description, asked: Asked) -> inputs.Inputs:
    if not any(map(inputs.is_table, paths)):
        if asked.columns or asked.root or asked.leave_out_seen or asked.other_patients:
            raise SettingsError(
                "--column, --root, --leave-out-seen and --other-patients go with a table."
            )
        return inputs.found_in(paths, about, asked.tiles, asked.mpp)
    if len(paths) > 1:
        raise SettingsError("Give one table alone, or files and folders without a table.")
    if asked.mpp or asked.tiles:
        raise SettingsError("--mpp and --tiles go with files. A table has `mpp` and `path`.")
    listed = inputs.listed_in(paths[0], about, asked.columns, asked.root, asked.score)
    if asked.leave_out_seen and not listed.labelled:
        raise SettingsError(
            "--leave-out-seen goes with scores, which need labels: `--column label=HEADER`."
        )
    return listed


def _examined(rows: list[Row], about: Description, own: bool, any_scale: bool) -> list[Row]:
    """With each image's kind and hashes, or a problem. With `own`, a row's file has features."""
    cohort = about.cohort({})

    def examine(row: Row) -> Row:
        if row.problem or reason_to_exclude(row, cohort):
            return row
        path, needed = Path(row.path or ""), own or bool(about.views)
        if not (row.path and path.exists()):
            lack = f"is not at {path}. Correct its path, or --root" if row.path else "has no path"
            return replace(row, problem=lack) if needed else row
        if inputs.is_features(path.name):
            problem = "is a feature file, and this model needs images" if about.views else None
            return replace(row, problem=problem)
        if own:
            return replace(row, problem="is no feature file, and this model needs its features")
        hashed = hash_image(path, cohort.slides is False)
        # Where only features are needed, an image can still show that a sample was in training.
        return row if hashed.problem and not needed else replace(row, **hashed._asdict())

    found = list(track(threaded_map(examine, rows), len(rows), "Reading the inputs"))
    if not about.views:
        return found
    images = [at for at, row in enumerate(found) if row.kind]
    changed = dict(
        zip(images, settled([found[at] for at in images], about, any_scale), strict=True)
    )
    return [changed.get(at, row) for at, row in enumerate(found)]


def _admit(samples: LabelledSamples, seen: overlap.Seen, leave_out: bool) -> list[str]:
    if seen and not leave_out:
        raise overlap.refusal(seen, len(samples.rows))
    if not samples.scorable:
        raise BenchError("No sample has exactly one class to score. --no-score only predicts.")
    if all(row in seen for row in samples.scorable):
        raise BenchError("Every sample overlaps with training, so none is left to score.")
    if not seen:
        return ["No sample that is scored was found to overlap with training."]
    patients = sorted({str(row.patient) for row in seen})
    return [
        f"Left out for overlap with training: {counted(len(seen), 'sample')} of "
        f"{counted(len(patients), 'patient')} ({first_few(patients)})."
    ]


def _nested(about: Description) -> list[str]:
    each = about.estimate
    interval = "" if each.low is None else f" ({each.low:.3f} to {each.high:.3f})"
    sentence = f"The nested estimate of {each.metric} was {each.value or 0:.3f}{interval}."
    return [sentence] * (each.value is not None)


def _faults(problems: dict[Row, str]) -> list[str]:
    def named(row: Row) -> str:
        return f' "{row.sample}"' if row.sample and row.sample != row.where else ""

    return [f"{row.where}:{named(row)} {each.rstrip('.')}." for row, each in problems.items()]
