"""The candidates that a new workspace starts with."""

from typing import Any

from bench.spec.candidate import HDAB, Candidate
from bench.spec.errors import SettingsError, not_one_of
from bench.spec.params import Cohort
from bench.workspace.admission import head_problem

Definition = dict[str, Any]


def _pipeline(encoder: str, view: str, head: str, variant: str = "", **more: Any) -> Definition:
    name = f"{encoder}-{view}-{variant or head}"
    return {"name": name, "encoder": encoder, "view": view, "head": head, **more}


def _core(encoder: str, *views: str) -> list[Definition]:
    return [_pipeline(encoder, view, head) for view in views for head in ("softmax", "coral")]


def _attention(encoder: str) -> Definition:
    pooling = {"name": "gated-attention", "embedding": [], "width": 128}
    return _pipeline(encoder, "tiles", "coral", "attention", pooling=pooling)


_BASELINE = _pipeline(HDAB, "whole", "proportional-odds", "odds")
# Table 3 of the p53 study.
_STUDY = [
    _BASELINE,
    *(
        definition
        for encoder in ("resnet50", "swin-tiny", "uni2-h", "virchow2", "conch")
        for definition in _core(encoder, "whole", "tiles")
    ),
    _pipeline("uni2-h", "whole", "corn"),
    _pipeline("uni2-h", "whole", "coral", "partial", labels="partial"),
    _pipeline("uni2-h", "whole+tiles", "coral"),
    _attention("uni2-h"),
    _attention("virchow2"),
]
POOLS = {
    "starter": [_BASELINE, *_core("resnet18", "whole", "tiles"), *_core("dinov2-s", "whole")],
    "p53-study": [definition | {"solver": "adamw"} for definition in _STUDY],
    "none": [],
}


def _slide_starter(view: Definition) -> list[Definition]:
    """One feature set, since reading the slides is most of the work."""
    attention = _pipeline("resnet18", "tiles", "softmax", "attention", pooling="gated-attention")
    return [each | {"view": view} for each in (*_core("resnet18", "tiles"), attention)]


def pool_candidates(
    pool: str, cohort: Cohort, weights: dict[str, str], slide_view: Definition | None = None
) -> list[Candidate]:
    """`weights` has a local checkpoint for any of the pool's encoders."""
    listed = _slide_starter(slide_view) if pool == "starter" and slide_view else POOLS[pool]
    definitions = [each for each in listed if not head_problem(each["head"], cohort)]
    if pool == "p53-study" and cohort.nominal:
        raise SettingsError("--pool p53-study has ordinal heads, and this cohort is nominal.")
    pretrained = sorted({each["encoder"] for each in definitions} - {HDAB})
    for encoder in weights.keys() - pretrained:
        raise SettingsError(f"--weights: {not_one_of(encoder, pretrained)}")
    return [
        Candidate.model_validate(
            each | {"encoder": {"name": each["encoder"], "weights": weights.get(each["encoder"])}}
        )
        for each in definitions
    ]
