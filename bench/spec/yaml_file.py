"""YAML as people save and paste it. Values stay text, so a class named 01 or null survives."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from bench.spec import limits
from bench.spec.errors import SettingsError
from bench.spec.text import fold, read_text, without_fence
from bench.spec.yaml_checks import check_size, error_at, reporting

_CURLY_QUOTES = "\u201c\u201d\u201e\u2018\u2019"
_WITH_USERS_KEYS = ("bands", "options")  # classes, and a plug-in's arguments


def read_document(path: Path, keys: Mapping[str, str]) -> tuple[Any, str]:
    """The file's content, and its tidied text. `keys` spells each setting, by its `key_form`."""
    if not path.is_file():
        raise SettingsError(f"{path}: there is no such file.")
    limits.check_limit(path, "bytes", path.stat().st_size, limits.YAML_CHARACTERS)
    text = _tidied(read_text(path))
    with reporting(path, text):
        check_size(path, text)
        documents = _documents(text)
    if len(documents) > 1:
        raise error_at(path, documents[1], "a second document starts here. Give it its own file.")
    return (_content(documents[0], path, keys) if documents else {}), text


def key_form(key: str) -> str:
    return re.sub(r"[- ]", "_", fold(key))


def line_of(keys: list[str], text: str) -> str:
    """`, line 3` for the deepest of these nested keys that the text has."""
    place, node = "", next(iter(_documents(text)), None)
    for key in keys:
        for name, value in node.value if isinstance(node, MappingNode) else []:
            if key_form(name.value) == key_form(key):
                place, node = f", line {name.start_mark.line + 1}", value
    return place


def _tidied(text: str) -> str:
    text = without_fence(re.sub(r"\r\n?", "\n", text))
    text = re.sub("[\xa0\u202f]", " ", re.sub("[\u200b\ufeff]", "", text))  # from a web page
    # A tab's width matters only where other lines are indented with spaces.
    if not re.search(r"(?m)^ [ \t]*[^\s#]", text):
        text = re.sub(r"(?m)^\t+", lambda tabs: "    " * len(tabs[0]), text)
    return re.sub(r"(?m)^[ \t]*(?:#.*)?$|\S.*", lambda rest: rest[0].replace("\t", " "), text)


@lru_cache(1)  # each cell of a matrix asks for the lines of its errors
def _documents(text: str) -> list[Node]:
    return [node for node in YAML(typ="base", pure=True).compose_all(text) if node.value]


def _content(node: Node, path: Path, keys: Mapping[str, str]) -> Any:
    if isinstance(node, SequenceNode):
        _check_commas(node, path)
        items = [_content(each, path, keys) for each in node.value]
        return _with_tuples(items) if node.flow_style else items
    if isinstance(node, ScalarNode):
        text = node.value
        quoted = len(text) > 1 and text[0] in _CURLY_QUOTES and text[-1] in _CURLY_QUOTES
        return text[1:-1] if quoted and not node.style else text
    assert isinstance(node, MappingNode)
    own: dict[str, Any] = {}
    merged: dict[str, Any] = {}
    for name, value in _pairs(node):
        if not isinstance(key := _content(name, path, keys), str):
            raise error_at(path, name, "a key must be plain text. Put it in 'single quotes'.")
        key = keys.get(key_form(key), key)
        if key in own:
            raise error_at(path, name, f'duplicate key "{key}". Keep one.')
        content = _content(value, path, {} if key in _WITH_USERS_KEYS else keys)
        sources = content if isinstance(content, list) else [content]
        if key == "<<" and all(isinstance(each, dict) for each in sources):
            for each in sources:
                merged = each | merged
        elif key == "name" and isinstance(content, str):
            own[key] = unicodedata.normalize("NFC", content)
        else:
            own[key] = content
    return merged | own


def _pairs(node: MappingNode) -> list[tuple[Node, Node]]:
    """YAML reads `{rate: 0,5}` as a rate of 0 and an empty key 5, which is put back here."""
    pairs: list[tuple[Node, Node]] = []
    for name, value in node.value:
        stray = node.flow_style and not value.value and re.fullmatch(r"\d[\d.e-]*", str(name.value))
        if stray and pairs and isinstance(before := pairs[-1][1], ScalarNode):
            comma = "," if name.start_mark.index - before.end_mark.index == 1 else ", "
            text = f"{before.value}{comma}{name.value}"
            pairs[-1] = pairs[-1][0], ScalarNode(before.tag, text, before.start_mark, name.end_mark)
        else:
            pairs.append((name, value))
    return pairs


def _with_tuples(items: list[Any]) -> list[Any]:
    """YAML cuts Python's `[(128, 64), (64,)]` at every comma."""
    text = ",".join(map(str, items))
    if not re.fullmatch(r"((\(\d+(,\d+)*,?\)|\d+)(,|$))+", text):
        return items
    parts = re.findall(r"\(.*?\)|\d+", text) if "(" in text else items
    return [re.findall(r"\d+", each) if str(each).startswith("(") else each for each in parts]


def _check_commas(node: SequenceNode, path: Path) -> None:
    """YAML reads `[0,1, 0,5]` as four numbers, though the spaces say that two were meant."""
    pairs = list(pairwise(node.value)) if node.flow_style else []
    whole = {item for item in node.value if isinstance(item.value, str) and item.value.isdigit()}
    tight = [(a, b) for a, b in pairs if b.start_mark.index - a.end_mark.index == 1]
    spaced = len(tight) < len(pairs)
    for first, second in ((a.value, b.value) for a, b in tight if {a, b} <= whole):
        decimal = first == "0" and (spaced or second.startswith("0"))
        if not decimal and not (spaced and len(whole) == len(node.value)):
            continue
        raise error_at(
            path,
            node,
            f"{first},{second} may be one value or two. Write {first}.{second} for a decimal, "
            f"[{first}, {second}] for layers, and a space after each comma between values.",
        )
