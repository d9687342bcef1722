"""Whether an encoder was trained on the collection that a cohort comes from."""

import re
from collections.abc import Iterable
from typing import Any

from bench.spec.candidate import RANDOM_WEIGHTS
from bench.spec.text import fold

# The ids that public collections give their cases.
_IDS = {
    "TCGA": r"TCGA[-_.][0-9A-Z]{2}[-_.][0-9A-Z]{4}",
    "CPTAC": r"C3[LN][-_]\d{5}",
    "GTEx": r"GTEX[-_][0-9A-Z]{4,5}",
}


def cohort_sources(names: Iterable[str], declared: Iterable[str]) -> list[str]:
    """Those that were declared, and those that ids or paths give away."""
    text = "\n".join(names)
    found = [name for name, form in _IDS.items() if re.search(form, text, re.IGNORECASE)]
    return list({fold(name): name for name in (*declared, *found)}.values())


def trained_on(encoder: dict[str, Any] | None, source: str) -> bool | None:
    """None where it is not known, as for imported features. `encoder` is a feature set's record."""
    if not encoder:
        return None
    if "weights" not in encoder or encoder["weights"]["sha256"] == RANDOM_WEIGHTS:
        return False
    data = fold(encoder["training_data"] or "undisclosed")
    if fold(source) in data:
        return True
    if fold(source) == "tcga":
        return encoder["trained_on_tcga"]
    return None if "undisclosed" in data or "and others" in data else False
