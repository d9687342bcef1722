"""model.json: all of an export but its tensors and hashes. It names no patient, sample or path."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from bench.evaluation.ensemble import Balancing, Ensemble, Grading
from bench.features.encoders import Encoder
from bench.spec.candidate import RANDOM_WEIGHTS
from bench.spec.masks import Masks
from bench.spec.params import Cohort, Statistics
from bench.spec.plugin import Pin
from bench.spec.view import View

USE = "For research, not diagnosis."
Temperature = Annotated[float, Field(gt=0)]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class _Features(_Part):
    width: int


class Imported(_Features):
    kind: Literal["imported"] = "imported"
    name: str  # for `--features NAME=FOLDER`
    one_vector: bool  # no training sample had a bag


class Measured(_Features):
    kind: Literal["hdab"] = "hdab"
    view: View
    masks: Masks


class Encoded(_Features):
    kind: Literal["encoder", "pixels"]  # pixels, where the encoder was fine-tuned
    view: View
    precision: Literal["float32", "bfloat16", "uint8"]
    encoder: Encoder
    local_weights: bool
    # Random weights come from a seed, which another torch or timm may turn into other numbers.
    sum_of_weights: float | None = None

    @property
    def needs_weights(self) -> bool:
        """A fine-tuned model has them all, unless a config beside them sets its norms."""
        weights = self.encoder.weights
        own = self.kind == "pixels" and not weights.config
        return not own and weights.sha256 != RANDOM_WEIGHTS


class Own(_Features):
    kind: Literal["own"] = "own"
    view: View
    name: str  # module:attribute
    options: dict[str, Any]
    pin: Pin
    weights: str | None = Field(None, exclude=True)  # where they are on this machine


FeatureSet = Annotated[Imported | Measured | Encoded | Own, Field(discriminator="kind")]


class MemberRecord(_Part):
    name: str
    candidate: dict[str, Any]
    features: list[int] = Field(min_length=1, max_length=2)  # of two, the whole field's first
    setting: dict[str, Any]  # as inner validation chose it
    temperature: Temperature


class EnsembleRecord(_Part):
    weights: list[float]
    temperature: Temperature
    grading: tuple[float, float] | None = None  # the offset and the stretch, for ordered classes
    shares: list[float] | None = None  # of each class, for nominal ones

    @classmethod
    def of(cls, ensemble: Ensemble) -> Self:
        decide = ensemble.decide
        return cls(
            weights=list(ensemble.members.values()),
            temperature=ensemble.temperature,
            grading=decide if isinstance(decide, Grading) else None,
            shares=decide.shares.tolist() if isinstance(decide, Balancing) else None,
        )

    def restored(self) -> Ensemble:
        decide = Grading(*self.grading) if self.grading else Balancing(np.array(self.shares))
        return Ensemble(dict(enumerate(self.weights)), decide, self.temperature)


class Training(_Part):
    samples: int
    patients: int
    synthetic: bool
    kinds: list[str]  # of its images: field, slide, folder
    slides: bool | None  # as cohort.slides
    field_mpp: tuple[float, float] | None  # the range of those that the table gave
    holdout: str
    inner_folds: int
    split_hash: str


class NestedEstimate(_Part):
    metric: str
    value: float | None
    low: float | None
    high: float | None


class Description(_Part):
    name: str
    use: str = USE
    classes: list[str]
    nominal: bool
    bands: dict[str, str]
    ignore_labels: list[str]
    estimate: NestedEstimate
    statistics: Statistics
    training: Training
    feature_sets: list[FeatureSet]
    features_method: int
    members: list[MemberRecord] = Field(min_length=1)
    ensemble: EnsembleRecord | None
    versions: dict[str, str]

    @property
    def imported(self) -> list[Imported]:
        return [each for each in self.feature_sets if isinstance(each, Imported)]

    @property
    def views(self) -> list[View]:
        """Empty for a model that reads no images."""
        return [each.view for each in self.feature_sets if not isinstance(each, Imported)]

    @property
    def plugins(self) -> list[tuple[str, Pin]]:
        """The user's own encoders and heads."""
        heads = [
            (each.candidate["head"], Pin.model_validate(pin))
            for each in self.members
            if (pin := each.candidate.get("head_pin"))
        ]
        return [(e.name, e.pin) for e in self.feature_sets if isinstance(e, Own)] + heads

    def cohort(self, columns: dict[str, str]) -> Cohort:
        """How another table is read for this model."""
        return Cohort(
            table="table",
            columns=columns,
            slides=self.training.slides,
            # Otherwise "lesion 1" would join every patient into one cluster.
            numbered_per_patient=["lesion", "field"],
            **self.model_dump(include={"classes", "nominal", "bands", "ignore_labels"}),
        )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        used = {at for member in self.members for at in member.features}
        weights = len(self.ensemble.weights) if self.ensemble else 1
        if used != set(range(len(self.feature_sets))) or weights != len(self.members):
            raise ValueError("the members do not match the feature sets or the weights")
        return self
