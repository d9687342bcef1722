"""`bench export`: a row of the board, fitted on the whole cohort."""

import shutil
from collections.abc import Iterator
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from bench.board.reading import Board
from bench.cohort.relations import relation_keys
from bench.compute.files import digest, read_json
from bench.compute.progress import say
from bench.evaluation.candidate import evaluate_candidate
from bench.evaluation.final_model import Finalist, ensembled, selected
from bench.evaluation.saved_fits import SavedFits
from bench.evaluation.selection import Complexity
from bench.exports import description as records
from bench.exports.card import model_card
from bench.exports.extractors import sum_of_random
from bench.exports.folder import check_destination
from bench.exports.marks import Marks, bag_digests
from bench.exports.outlines import Outlines
from bench.exports.storing import Export
from bench.features.encoders import Encoder
from bench.features.store import FeatureStore
from bench.images.copies.cache import SignatureCache
from bench.images.copies.search import add_signatures
from bench.images.copies.signatures import Signature
from bench.images.sources import FIELD
from bench.spec.candidate import RANDOM_WEIGHTS
from bench.spec.errors import BenchError, SettingsError
from bench.spec.procedures import ENSEMBLE, PROCEDURES
from bench.spec.text import counted
from bench.splits.gate import trainable_samples
from bench.splits.whole_cohort import whole_cohort
from bench.workspace.freshness import changes_since
from bench.workspace.layout import Workspace
from bench.workspace.methods import METHODS
from bench.workspace.rollback import sole_writer
from bench.workspace.standings import Standings

_ELSEWHERE = "not exported"  # in the place of a path


def export(workspace: Workspace, name: str, folder: Path, replace: bool = False) -> Export:
    check_destination(folder, replace)
    with sole_writer(workspace):
        fitted = _Fitting(workspace, name).run()
        fitted.save(folder, replace)
        shutil.rmtree(_saved_fits(workspace), ignore_errors=True)
    return fitted


def _saved_fits(workspace: Workspace) -> Path:
    return workspace.local / "final-fits"


class _Fitting:
    def __init__(self, workspace: Workspace, name: str) -> None:
        self._workspace, self._name, self._board = workspace, name, Board(workspace.board)
        if changes := ", ".join(changes_since(workspace, self._board.facts)):
            raise BenchError(
                f"The board is out of date. Changed since: {changes}. Run `dvc repro`, so that the "
                "estimate is of the model that is exported."
            )
        if not self._board.table("entries"):
            raise SettingsError("There are no candidates yet. Add one with `bench submit FILE`.")
        self._metrics = self._board.section(name, "metrics")
        self._standings = standings = Standings(workspace)
        self._audited, self._params = audited, params = standings.audited, standings.params
        self._splits = whole_cohort(
            audited.samples, audited.splits, len(params.cohort.classes), params.protocol
        )

    def run(self) -> Export:
        registry, cohort = self._standings.registry, self._params.cohort
        slugs = (
            list(registry.candidates) if self._name in PROCEDURES else [registry.find(self._name)]
        )
        finalists = [self._finalist(slug) for slug in slugs]
        places, model = (
            ensembled(finalists, not cohort.nominal)
            if self._name == ENSEMBLE
            else selected(finalists)
        )
        members = [slugs[at] for at in places]
        names: dict[str, str] = {}  # of each feature set, after the first member that uses it
        for each in map(registry.candidates.__getitem__, members):
            parts = [":whole", ":tiles"] if len(each.features) == 2 else [""]
            for features, part in zip(each.features, parts, strict=True):
                names.setdefault(features, each.name + part)
        [estimate] = (
            row
            for row in self._metrics
            if (row["weight"], row["metric"]) == ("sample", cohort.main_metric)
        )
        about = records.Description(
            name=self._name,
            **cohort.model_dump(include={"classes", "nominal", "bands", "ignore_labels"}),
            estimate={key: estimate[key] for key in records.NestedEstimate.model_fields},
            statistics=self._params.statistics.model_copy(update={"comparisons": []}),
            training=self._training(members),
            feature_sets=[self._feature_set(*each) for each in names.items()],
            features_method=METHODS["features"],
            members=[
                records.MemberRecord(
                    name=registry.candidates[slug].name,
                    candidate=_without_paths(self._standings.runs[slug].told["candidate"]),
                    features=[list(names).index(s) for s in registry.candidates[slug].features],
                    setting=member.model.setting.options(),
                    temperature=member.temperature,
                )
                for slug, member in zip(members, model.members, strict=True)
            ],
            ensemble=records.EnsembleRecord.of(model.ensemble) if model.ensemble else None,
            versions={name: version(name) for name in ("foldwise", "torch", "timm", "pillow")},
        )
        flags = list(self._flags(members, [finalists[at] for at in places]))
        imported = [s for s in names if "folder" in registry.feature_sets[s]]
        return Export(about, model, self._marks(imported), model_card(about, self._board, flags))

    def _finalist(self, slug: str) -> Finalist:
        job, manifest = self._standings.runs[slug], self._audited.manifest
        each = self._standings.registry.candidates[slug]
        say(f"{each.name}: fitting on the whole cohort")
        partial = manifest.filter(status="partial")["sample", "allowed"].rows()
        inputs = digest([job.input_hashes(self._audited.split_hash), partial])
        saved = SavedFits(_saved_fits(self._workspace), inputs)
        metric, seed = job.told["metric"], job.told["seed"]
        evaluation = evaluate_candidate(
            job.learner, job.bags, manifest, self._splits, metric, seed, saved
        )
        complexity = Complexity(**job.results.record["complexity"])
        return Finalist(each.submitted_as, each.version, complexity, job.learner.head, evaluation)

    def _training(self, members: list[str]) -> records.Training:
        samples = self._audited.samples
        if any(self._standings.runs[slug].candidate.labels == "partial" for slug in members):
            samples = trainable_samples(self._audited.manifest)
        scales = samples.filter(kind=FIELD)["mpp"].drop_nulls().to_list()
        return records.Training(
            samples=len(samples),
            patients=len(set(relation_keys(samples, "patient"))),
            synthetic=self._params.cohort.synthetic,
            kinds=sorted(set(samples["kind"].drop_nulls())),
            slides=self._params.cohort.slides,
            field_mpp=(min(scales), max(scales)) if scales else None,
            holdout=self._params.protocol.holdout,
            inner_folds=self._splits.inner_folds,
            split_hash=self._audited.split_hash,
        )

    def _feature_set(self, slug: str, name: str) -> records.FeatureSet:
        told = read_json(self._workspace.stage_settings(f"features/{slug}"))
        store = FeatureStore(self._workspace.feature_folder(slug))
        index = store.index(self._audited.samples["sample"].to_list())
        width = index["width"][0]
        if "folder" in told:
            return records.Imported(name=name, width=width, one_vector=index["tiles"].max() == 1)
        if "masks" in told:
            return records.Measured(width=width, view=told["view"], masks=told["masks"])
        weights = told["encoder"]["weights"]
        encoder = Encoder.model_validate(told["encoder"] | {"weights": weights | {"path": None}})
        drawn = weights["sha256"] == RANDOM_WEIGHTS and "pixels" not in told
        return records.Encoded(
            kind="pixels" if "pixels" in told else "encoder",
            width=width,
            view=told["view"],
            precision=store.record()["precision"],
            encoder=encoder,
            local_weights=weights["path"] is not None,
            sum_of_weights=sum_of_random(encoder) if drawn else None,
        )

    def _flags(self, members: list[str], finalists: list[Finalist]) -> Iterator[str]:
        """The board's, for the row and its members, but for one that names samples."""
        if self._name in PROCEDURES:
            own = self._board.section(self._name, "flags")
            yield from (f"on the board, {row['flag']}" for row in own)
        for slug, finalist in zip(members, finalists, strict=True):
            name = self._standings.registry.candidates[slug].name
            copies = self._standings.runs[slug].results.record["copies"]
            flags = [row["flag"] for row in self._board.section(name, "flags")]
            if copies:
                flags = [flag for flag in flags if not all(s in flag for s in copies[:2])]
                flags.append(f"{len(copies):,} samples repeat another patient's features")
            if unconverged := finalist.evaluation.unconverged:
                flags.append(f"{counted(unconverged, 'fit')} on the whole cohort did not converge")
            yield from (f"for {name}, {flag}" for flag in flags)

    def _marks(self, imported: list[str]) -> Marks:
        """Of every row of the training patients, so of a field's other focuses too."""
        audited = self._audited
        trained = pl.col("component").is_in(audited.samples["component"].to_list())
        rows = audited.manifest.filter(trained, pl.col("status") != "excluded")
        contents = [*rows["sha256"].drop_nulls(), *rows["pixels"].drop_nulls()]
        for store in map(FeatureStore, map(self._workspace.feature_folder, imported)):
            bags = store.bags(sorted(store.keys().keys() & set(rows["sample"])))
            contents += [each for bag in bags for each in bag_digests(bag)]
        salt = digest(["salt", audited.split_hash])[:32]  # so that an export can be reproduced
        outlines = Outlines.of(self._signatures(rows.filter(kind=FIELD)))
        return Marks.of(salt, rows["patient"], contents, outlines)

    def _signatures(self, fields: pl.DataFrame) -> Iterator[tuple[str, Signature]]:
        """Each with its component."""
        root = self._workspace.image_root(self._params.cohort)
        files = {pixels: root / path for pixels, path in fields["pixels", "path"].rows()}
        with closing(SignatureCache(self._workspace.signatures(METHODS["copies"]))) as cache:
            new = {key: file for key, file in files.items() if key not in cache}
            here = {key: file for key, file in new.items() if file.is_file()}
            if absent := len(new) - len(here):
                say(
                    f"Not found: {counted(absent, 'image')}. `bench predict` will recognise their "
                    "exact copies alone."
                )
            add_signatures(here, cache)
            owned = fields["component", "pixels"].rows()
            yield from ((component, cache[key]) for component, key in owned if key in cache)


def _without_paths(candidate: dict[str, Any]) -> dict[str, Any]:
    encoder = dict(candidate["encoder"])
    if folders := encoder.get("features"):
        both = isinstance(folders, dict)
        encoder["features"] = dict.fromkeys(folders, _ELSEWHERE) if both else _ELSEWHERE
    if encoder.get("weights", RANDOM_WEIGHTS) != RANDOM_WEIGHTS:
        encoder["weights"] = _ELSEWHERE
    return candidate | {"encoder": encoder}
