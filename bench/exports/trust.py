"""An export may come from a stranger, so code that it names is imported only on request."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.features.catalogue import ENCODERS
from bench.heads.catalogue import HEADS
from bench.spec.errors import SettingsError

# timm's others include files to load, and its names include places to load a model from.
_ARGUMENTS = {key for each in ENCODERS.values() for key in each.arguments}
_ARCHITECTURE = re.compile(r"[\w.-]+")


def refuse_foreign_code(folder: Path, description: dict[str, Any]) -> None:
    """Takes the plain JSON, since checking a record may already import what it names."""
    if named := sorted(set(_foreign(description))):
        raise SettingsError(
            f"{folder} needs code that is not part of Foldwise: {', '.join(named)}. "
            "If you trust the export and that code, add --trust-code."
        )


def _foreign(description: dict[str, Any]) -> Iterator[str]:
    for member in description["members"]:
        if (head := member["candidate"]["head"]) not in HEADS:
            yield f"the head {head}"
    for encoder in (each["encoder"] for each in description["feature_sets"] if "encoder" in each):
        if not _ARCHITECTURE.fullmatch(encoder["architecture"]):
            yield f"the encoder {encoder['architecture']}"
        elif odd := sorted(encoder["arguments"].keys() - _ARGUMENTS):
            yield f"the encoder {encoder['architecture']} with {', '.join(odd)}"
