"""How estimates are asked for and shown."""

from enum import StrEnum
from typing import Annotated

from typer import Option

from bench.report.cells import with_intervals

__all__ = ["Weight", "WeightOption", "with_intervals"]


class Weight(StrEnum):
    sample = "sample"
    patient = "patient"


WeightOption = Annotated[Weight, Option(help="Count each sample alike, or each patient.")]
