"""The candidates that a new workspace starts with."""

from bench.spec.candidate import Candidate
from bench.spec.params import Cohort
from bench.workspace.admission import head_problem

# Encoder, view and head.
POOLS = {
    "starter": [
        (encoder, view, head)
        for encoder, view in (("resnet18", "whole"), ("resnet18", "tiles"), ("dinov2-s", "whole"))
        for head in ("softmax", "coral")
    ],
    "none": [],
}


def pool_candidates(pool: str, cohort: Cohort) -> list[Candidate]:
    return [
        Candidate.model_validate(
            {"name": f"{encoder}-{view}-{head}", "encoder": encoder, "view": view, "head": head}
        )
        for encoder, view, head in POOLS[pool]
        if not head_problem(head, cohort)
    ]
