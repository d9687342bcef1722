"""The model card."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from bench.board import notes
from bench.board.reading import Board
from bench.compute.markdown_text import markdown_text
from bench.compute.progress import printable
from bench.exports.description import USE, Description, Encoded, FeatureSet, Imported, Measured, Own
from bench.exports.plugins import where_from
from bench.report.cells import interval, markdown_table
from bench.spec.candidate import RANDOM_WEIGHTS
from bench.spec.phrases import counted
from bench.spec.plugin import ESTIMATOR
from bench.spec.procedures import PROCEDURES

_CALIBRATION = ("ece", "brier", "nll")


def model_card(about: Description, board: Board, flags: list[str]) -> str:
    """`flags` must name no sample."""
    training = about.training
    order = "in no order" if about.nominal else "lowest first"
    paragraphs = [
        f"# Model {_text(about.name)}",
        f"**{USE}** This is no medical device, and it has had no clinical validation.",
        *[f"**{notes.SYNTHETIC}**"] * training.synthetic,
        _text(
            f"It was trained on {counted(training.samples, 'sample')} of "
            f"{counted(training.patients, 'patient')}. Its classes, {order}, are "
            f"{', '.join(about.classes)}. Its settings, members and temperature come from "
            f"{training.inner_folds} inner folds of whole {training.holdout}s."
        ),
        f"```\nbench predict THIS_FOLDER INPUT...{' --trust-code' * bool(about.plugins)}\n```",
        *_plugins(about),
        "## Nested estimate",
        *_estimate(about, board),
        "## Limits",
        _list([*_limits(about, board), *(f"{each[0].upper()}{each[1:]}." for each in flags)]),
        "## Model",
        _members(about),
        "## Licences",
        _list(_licences(about)),
        "## Files",
        "`model.json` has the preprocessing, pins, settings and calibration, and each "
        "`member-*.safetensors` one member's weights. `training.json` has salted hashes of the "
        "training patients and samples, and coarse outlines of the images. A short patient id can "
        "be guessed from its hash. `export.json` has the hash of every file, this one too, so keep "
        "your own notes in another.",
        _text(f"Made with {', '.join(f'{k} {v}' for k, v in about.versions.items())}."),
    ]
    return "\n\n".join(paragraphs) + "\n"


def _plugins(about: Description) -> Iterator[str]:
    if named := dict.fromkeys(f"{name} ({where_from(pin)})" for name, pin in about.plugins):
        yield _text(f"It runs code that is not part of Foldwise: {', '.join(named)}.")
    if any(pin.kind == ESTIMATOR for _, pin in about.plugins):
        yield (
            "**This folder holds every training sample's features and label**, without ids, "
            "since an estimator is fitted again when it is loaded. Share it as you would the data."
        )


def _estimate(about: Description, board: Board) -> Iterator[str]:
    yield _text(
        f"{notes.heading(board.facts | {'cohort': 'Nested cross-validation'})}. It measures the "
        "procedure that made this model. The model itself has seen every patient, so only new "
        "ones can test it."
    )
    metrics, calibration = (
        [row for row in board.section(about.name, table) if row["weight"] == "sample"]
        for table in ("metrics", "calibration")
    )
    metrics.sort(key=lambda row: row["metric"] != about.estimate.metric)
    yield _table(
        ["Metric", "Value", f"{100 * about.statistics.level:g}% interval"],
        (
            [row["metric"], row["value"], row["reason"] or interval(row)]
            for row in metrics
            if row["metric"] not in _CALIBRATION
        ),
    )
    yield _table(
        ["Metric", "Raw", "Calibrated"],
        ([row["metric"], row["raw"], row["calibrated"]] for row in calibration),
    )


def _limits(about: Description, board: Board) -> Iterator[str]:
    facts, entries = board.facts, board.table("entries")
    candidates = sum(entry["kind"] == "candidate" for entry in entries) + facts["purged"]
    if about.name not in PROCEDURES and candidates > 1:
        yield (
            f"This is one of {candidates:,} candidates. If it was picked for its place on the "
            "board, its estimate overstates; those of the selector and the ensemble cover the "
            "choice."
        )
    if facts["protocol"].get("splits"):
        yield (
            "It also trained on the published test samples, so it must not be scored on them. Its "
            "inner folds were drawn, whatever validation sets were published."
        )
    if about.training.holdout != "site":
        yield "No site was held out, so expect less from another hospital, scanner or stain."
    yield "The probabilities are calibrated for the training cohort's mix of classes."
    own = {"synthetic": False, "split_notes": []}  # those notes may name patients
    yield from notes.caveats(facts | own, entries if about.name in PROCEDURES else [])


def _members(about: Description) -> str:
    weights = about.ensemble.weights if about.ensemble else [1.0]
    rows = (
        [
            member.name,
            f"{weight:g}",
            "; ".join(_features(about.feature_sets[at]) for at in member.features),
            member.candidate["pooling"]["name"],
            member.candidate["head"],
        ]
        for member, weight in zip(about.members, weights, strict=True)
    )
    temperature = (about.ensemble or about.members[0]).temperature
    table = _table(["Member", "Weight", "Features", "Pooling", "Head"], rows)
    return f"{table}\n\nThe temperature is {temperature:.3g}."


def _features(features: FeatureSet) -> str:
    if isinstance(features, Imported):
        return f'imported as "{features.name}", {features.width:,} wide'
    if isinstance(features, Measured):
        return f"hdab, {features.view.name}"
    if isinstance(features, Own):
        return f"{features.name}, {features.view.name}"
    how = "fine-tuned" if features.kind == "pixels" else features.precision
    return f"{features.encoder.name}, {features.view.name}, {how}"


def _licences(about: Description) -> list[str]:
    lines = [_licence(each) for each in about.feature_sets if isinstance(each, Encoded)]
    for name, pin in about.plugins:
        weights = f" This folder does not hold its weights (SHA-256 {pin.weights})."
        terms = f"{name}: its authors' terms, which Foldwise does not know."
        lines.append(terms + weights * bool(pin.weights))
    if about.imported:
        lines.append(
            "Imported features: the terms of their encoder, which Foldwise does not know. New "
            "features must come from that encoder and its tiling; only their width is checked."
        )
    data = "The training data's terms may also bind this model. Foldwise does not know them."
    return [
        *dict.fromkeys(lines),
        *[data] * (not about.training.synthetic),
        "Foldwise: Apache-2.0.",
    ]


def _licence(features: Encoded) -> str:
    encoder, weights = features.encoder, features.encoder.weights
    if weights.sha256 == RANDOM_WEIGHTS:
        return f"{encoder.name}: random first weights, which need no licence."
    source = f"{weights.repository} at {weights.revision}"
    if features.local_weights:
        source = f"a local checkpoint in the layout of {weights.repository}, whose terms may differ"
    held = "holds weights derived from them" if features.kind == "pixels" else "does not hold them"
    return (
        f"{encoder.name}: {encoder.licence or 'licence unknown'}. The weights are {source} "
        f"(SHA-256 {weights.sha256}). This folder {held}."
    )


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    return "\n".join(markdown_table([dict(zip(header, row, strict=True)) for row in rows], header))


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- {_text(item)}" for item in items)


def _text(text: str) -> str:
    return markdown_text(printable(text))
