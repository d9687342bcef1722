"""Users' own code in an export. That may come from a stranger, so it runs only on request."""

import re
from collections.abc import Iterator
from pathlib import Path

from bench.compute.plugins.code import Code, Installed, Kept
from bench.exports.description import Description, Encoded
from bench.features.catalogue import ENCODERS
from bench.spec.errors import SettingsError
from bench.spec.plugin import Pin

# timm's others include files to load, and its names include places to load a model from.
_ARGUMENTS = {key for each in ENCODERS.values() for key in each.arguments}
_ARCHITECTURE = re.compile(r"[\w.-]+")

# Where each copy of a plug-in's source is now, by its name in the export.
Copies = dict[str, Path]


def code_file(pin: Pin) -> str:
    return f"code-{pin.sha256[:16]}.json"


def code_of(name: str, pin: Pin, copies: Copies) -> Code:
    if pin.installed:
        return Installed(name, pin.sha256)
    return Kept(name, pin.sha256, copies[code_file(pin)].absolute())


def where_from(pin: Pin) -> str:
    return "an installed package" if pin.installed else f"its source is in {code_file(pin)}"


def refuse_foreign_code(folder: Path, about: Description) -> None:
    if named := sorted(set(_foreign(about))):
        raise SettingsError(
            f"{folder} needs code that is not part of Foldwise: {', '.join(named)}. "
            "If you trust the export and that code, add --trust-code."
        )


def _foreign(about: Description) -> Iterator[str]:
    yield from (f"{name} ({where_from(pin)})" for name, pin in about.plugins)
    for encoder in (each.encoder for each in about.feature_sets if isinstance(each, Encoded)):
        if not _ARCHITECTURE.fullmatch(encoder.architecture):
            yield f"the encoder {encoder.architecture}"
        elif odd := sorted(encoder.arguments.keys() - _ARGUMENTS):
            yield f"the encoder {encoder.architecture} with {', '.join(odd)}"
