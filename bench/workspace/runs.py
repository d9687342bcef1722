"""One registered candidate as the inventory describes it, with its features and its results."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from bench.compute.files import digest, read_json
from bench.evaluation.results import MODELS, Results
from bench.features.bags import Bags, WholeAndTiles
from bench.features.store import FeatureStore
from bench.spec.candidate import Candidate
from bench.workspace.layout import Workspace

if TYPE_CHECKING:
    from bench.evaluation.fold_models import FoldModels
    from bench.heads.learner import Learner


class Run:
    def __init__(self, workspace: Workspace, slug: str) -> None:
        self._workspace, self.slug = workspace, slug
        self.told = read_json(workspace.stage_settings(f"evaluate/{slug}"))
        self.candidate = Candidate.model_validate(self.told["candidate"])
        self.classes: int = len(self.told["classes"])
        self.results = Results(workspace.predictions / slug)

    def stores(self, perturbation: str | None = None) -> list[FeatureStore]:
        """The whole field's first, where there are two."""
        return [
            FeatureStore(self._workspace.feature_folder(slug, perturbation))
            for slug in self.told["features"]
        ]

    def bags(self, samples: Sequence[str], perturbation: str | None = None) -> Bags:
        return bags_from(self.stores(perturbation))(samples)

    def input_hashes(self, split_hash: str, known: dict[str, str] | None = None) -> dict[str, str]:
        """Results whose record has other hashes are out of date.

        Runs that are checked together share `known`, and so read each feature set's index once.
        """
        known, sets = {} if known is None else known, self.told["features"]
        for slug, store in zip(sets, self.stores(), strict=True):
            known[slug] = known.get(slug) or store.fingerprint()
        return {
            "split_hash": split_hash,
            "features_hash": digest([known[slug] for slug in sets]),
            "settings_hash": digest(self.told),
        }

    @cached_property
    def learner(self) -> "Learner":
        return learner_of(self._workspace, self.candidate, self.classes, self.told["features"])

    @cached_property
    def models(self) -> "FoldModels":
        from bench.evaluation.fold_models import FoldModels

        return FoldModels.load(self.results.folder / MODELS, self.learner)


def bags_from(stores: list[FeatureStore]) -> Callable[[Sequence[str]], Bags]:
    def bags(samples: Sequence[str]) -> Bags:
        parts = [store.bags(samples) for store in stores]
        return parts[0] if len(parts) == 1 else WholeAndTiles(*parts)

    return bags


def learner_of(
    workspace: Workspace, candidate: Candidate, classes: int, features: list[str]
) -> "Learner":
    from bench.heads.learner import Learner
    from bench.workspace.plugins import own_head

    own = own_head(workspace, candidate, features)
    if not candidate.finetune:
        return Learner(candidate, classes, own=own)
    from bench.heads.mil.backbone import backbones
    from bench.workspace.weights import stored_encoder

    encoder = stored_encoder(workspace, features[0])
    return Learner(candidate, classes, backbones(encoder, candidate.finetune), own)
