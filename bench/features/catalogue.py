"""The encoders that have a short name. Any other timm model is `timm:<model>`."""

from bench.features.general_encoders import GENERAL_ENCODERS
from bench.features.pathology_encoders import PATHOLOGY_ENCODERS

TIMM_PREFIX = "timm:"

ENCODERS = {record.name: record for record in [*GENERAL_ENCODERS, *PATHOLOGY_ENCODERS]}
