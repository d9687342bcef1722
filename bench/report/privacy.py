"""What may be published. Stored sentences can name patients, so only known forms pass."""

import re
from typing import Any

from bench.board.schema import Rows
from bench.spec.candidate import RANDOM_WEIGHTS

_LOCAL = "a local file"
_N = r"[\d,]+"
# A form, and what is published of it.
_SAME = r"\g<0>"
_FLAGS = {
    # Ids are any text, so this comes first.
    r".* repeat another patient's feature file, (which may leak; [^;]*)": (
        r"some samples repeat another patient's feature file, \1"
    ),
    rf"{_N} of {_N} fits did not converge": _SAME,
    r"its encoder has random weights, and no pretraining": _SAME,
    rf"no tile had enough tissue in {_N} of the images": _SAME,
    rf"its features or weights were overwritten {_N} times?, [a-z ]+": _SAME,
    r"it chose .*, flagged in `bench show`": _SAME,
    rf'the class ".*" is never predicted( in {_N} of {_N} repeats)?': _SAME,
}
_SPLIT_NOTES = {
    rf"(The published split leaked, so {_N} samples? of {_N} patients?) \(.*\) (moved; [^()]*)": (
        r"\1 \2"
    ),
    rf"The published split never tests {_N} of {_N} samples[\da-z, ]*\.": _SAME,
    r"(It has no test sets|Settings are chosen on|Its validation sets join)[a-z, ]*\.": _SAME,
}
_PROVENANCE = re.compile(
    r"candidate\.(name|head|labels|encoder\.(name|masks\.\w+|pin\.sha256)|head_pin\.sha256)"
    r"|candidate\.(view|pooling|solver|finetune)\.\w+"
    r"|features\.((whole|tiles)\.)?(precision|encoder\.(name|architecture|embedding|width|licence"
    r"|training_data|preprocessing\.\w+|weights\.(repository|revision|sha256)))"
    r"|fits|unconverged|little_tissue|overwrites|\w+_hash|versions\.[\w-]+"
)
# These details hold numbers alone. The rest list samples, patients or files.
_CHECKS_IN_NUMBERS = ("site_label", "site_baseline", "permutation", "inflation_")


def public_facts(facts: dict[str, Any], title: str) -> dict[str, Any]:
    """A table's cohort is named after its file, so the title is given."""
    unknown = "`bench leaderboard` has a further note on the published split."
    notes = [_published(note, _SPLIT_NOTES, unknown) for note in facts["split_notes"]]
    kept = {key: value for key, value in facts.items() if key != "sources"}
    return kept | {"cohort": title, "split_notes": notes}


def public_flag(flag: str) -> str:
    return _published(flag, _FLAGS, "it has a flag that `bench show` gives")


def public_provenance(rows: Rows) -> Rows:
    kept = []
    for row in rows:
        key, value = row["key"], row["value"]
        if key.startswith("candidate.encoder.features"):
            kept.append({"key": key, "value": "imported"})
        elif key == "candidate.encoder.weights":
            kept.append({"key": key, "value": value if value == RANDOM_WEIGHTS else _LOCAL})
        elif key.startswith("candidate.grid."):
            kept.append({"key": key, "value": public_settings(value)})
        elif key == "chooses_among" or _PROVENANCE.fullmatch(key):
            is_text = key == "chooses_among" or key.endswith(("candidate.name", "training_data"))
            kept.append({"key": key, "value": value if is_text else without_path(value, key)})
    return kept


def without_path(value: str, key: str = "") -> str:
    """Of a user's own `module:attribute`, only the attribute is published."""
    if key.endswith("repository") and re.fullmatch(r"[\w-]+/[\w.-]+", value):
        return value
    if own := re.fullmatch(r"(?!timm:).+:([A-Za-z_][\w.]*)", value):
        return own[1]
    return _LOCAL if re.search(r"[/\\]", value) else value


def public_settings(settings: str) -> str:
    """JSON, in which the options of a user's own head may be paths."""

    def published(text: re.Match[str]) -> str:
        is_file = not text[2] and re.search(r"[/\\]|\.[A-Za-z]\w*$", text[1])
        return f'"{_LOCAL}"' if is_file else text[0]

    return re.sub(r'"((?:[^"\\]|\\.)*)"(:?)', published, settings)


def public_detail(check: str, detail: str) -> str:
    if check == "similar_images" and detail.startswith("not searched"):
        return "not searched"
    return detail if check.startswith(_CHECKS_IN_NUMBERS) else ""


def _published(text: str, forms: dict[str, str], otherwise: str) -> str:
    for form, published in forms.items():
        if match := re.fullmatch(form, text, re.DOTALL):
            return match.expand(published)
    return otherwise
