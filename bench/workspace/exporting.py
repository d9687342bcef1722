"""`bench export`: a row of the board, fitted on the whole cohort."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from bench.board.notes import NO_CANDIDATES
from bench.board.reading import Board
from bench.cohort.relations import relation_keys
from bench.compute.files import digest
from bench.compute.progress import say
from bench.evaluation.candidate import evaluate_candidate
from bench.evaluation.final_model import Finalist, ensembled, selected
from bench.evaluation.saved_fits import SavedFits
from bench.evaluation.selection import Complexity
from bench.exports import description as records
from bench.exports.card import model_card
from bench.exports.folder import check_destination
from bench.exports.plugins import code_file
from bench.exports.storing import Export
from bench.images.sources import FIELD
from bench.report.privacy import public_flag
from bench.spec.errors import BenchError, SettingsError
from bench.spec.phrases import counted
from bench.spec.procedures import ENSEMBLE, PROCEDURES
from bench.splits.gate import trainable_samples
from bench.splits.whole_cohort import whole_cohort
from bench.workspace.export_marks import training_marks
from bench.workspace.export_records import feature_set, without_paths
from bench.workspace.freshness import changes_since
from bench.workspace.layout import Workspace
from bench.workspace.methods import METHODS
from bench.workspace.plugins import copy_file
from bench.workspace.rollback import sole_writer
from bench.workspace.stages.evaluate import library_versions
from bench.workspace.standings import Standings


def export(
    workspace: Workspace,
    name: str,
    folder: Path,
    replace: bool = False,
    with_features: bool = False,
) -> Export:
    """`with_features` allows a model that cannot be saved without its training rows."""
    check_destination(folder, replace)
    with sole_writer(workspace):
        fitted = _Fitting(workspace, name).run(with_features)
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
            raise SettingsError(NO_CANDIDATES)
        self._metrics = self._board.section(name, "metrics")
        self._standings = standings = Standings(workspace)
        self._audited, self._params = audited, params = standings.audited, standings.params
        self._splits = whole_cohort(
            audited.samples, audited.splits, len(params.cohort.classes), params.protocol
        )

    def run(self, with_features: bool) -> Export:
        registry, cohort = self._standings.registry, self._params.cohort
        slugs = (
            list(registry.candidates) if self._name in PROCEDURES else [registry.find(self._name)]
        )
        if len(slugs) == 1 and not with_features:
            self._refuse_estimators(slugs)
        finalists = [self._finalist(slug) for slug in slugs]
        places, model = (
            ensembled(finalists, not cohort.nominal)
            if self._name == ENSEMBLE
            else selected(finalists)
        )
        members = [slugs[at] for at in places]
        if not with_features:
            self._refuse_estimators(members)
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
        samples = self._audited.samples["sample"].to_list()
        about = records.Description(
            name=self._name,
            **cohort.model_dump(include={"classes", "nominal", "bands", "ignore_labels"}),
            estimate={key: estimate[key] for key in records.NestedEstimate.model_fields},
            statistics=self._params.statistics.model_copy(update={"comparisons": []}),
            training=self._training(members),
            feature_sets=[feature_set(self._workspace, *each, samples) for each in names.items()],
            features_method=METHODS["features"],
            members=[
                records.MemberRecord(
                    name=registry.candidates[slug].name,
                    candidate=without_paths(self._standings.runs[slug].told["candidate"]),
                    features=[list(names).index(s) for s in registry.candidates[slug].features],
                    setting=member.model.setting.options(),
                    temperature=member.temperature,
                )
                for slug, member in zip(members, model.members, strict=True)
            ],
            ensemble=records.EnsembleRecord.of(model.ensemble) if model.ensemble else None,
            versions=library_versions(),
        )
        flags = list(self._flags(members, [finalists[at] for at in places]))
        imported = [s for s in names if "folder" in registry.feature_sets[s]]
        kept = [pin for _, pin in about.plugins if not pin.installed]
        copies = {code_file(pin): copy_file(self._workspace, pin) for pin in kept}
        card = model_card(about, self._board, flags)
        root = self._workspace.image_root(cohort)
        marks = training_marks(self._workspace, self._audited, root, imported)
        return Export(about, model, marks, card, copies)

    def _refuse_estimators(self, members: list[str]) -> None:
        for slug in members:
            if (candidate := self._standings.runs[slug].candidate).is_estimator:
                raise SettingsError(
                    f"{self._name} needs the estimator {candidate.head}, which can be saved only "
                    "with every training sample's features and label. If whoever gets the folder "
                    "may have those, add --with-training-features. Or export another candidate."
                )

    def _finalist(self, slug: str) -> Finalist:
        job, manifest = self._standings.runs[slug], self._audited.manifest
        each = self._standings.registry.candidates[slug]
        say(f"{each.name}: fitting on the whole cohort")
        inputs = digest(job.input_hashes(self._audited.split_hash))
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

    def _flags(self, members: list[str], finalists: list[Finalist]) -> Iterator[str]:
        """The board's, for the row and its members, as they may be published."""
        if self._name in PROCEDURES:
            own = self._board.section(self._name, "flags")
            yield from (f"on the board, {public_flag(row['flag'])}" for row in own)
        for slug, finalist in zip(members, finalists, strict=True):
            name = self._standings.registry.candidates[slug].name
            flags = [public_flag(row["flag"]) for row in self._board.section(name, "flags")]
            if unconverged := finalist.evaluation.unconverged:
                flags.append(f"{counted(unconverged, 'fit')} on the whole cohort did not converge")
            yield from (f"for {name}, {flag}" for flag in flags)
