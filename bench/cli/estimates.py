"""How estimates are asked for."""

from enum import StrEnum
from typing import Annotated

from typer import Option


class Weight(StrEnum):
    sample = "sample"
    patient = "patient"


WeightOption = Annotated[Weight, Option(help="Count each sample alike, or each patient.")]
