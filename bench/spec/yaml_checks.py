"""What makes a YAML file unreadable: its syntax, its size, or what DVC cannot take."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from bench.spec import limits
from bench.spec.errors import SettingsError


def check_size(path: Path, text: str) -> None:
    """Measures the document with its aliases written out, without writing them out."""
    values = characters = 0
    opened: list[list[Any]] = []  # anchor, both counts at its start, and its deepest level
    anchors: dict[str | None, tuple[int, int, int]] = {}
    for event in YAML(typ="base", pure=True).parse(text):
        depth, size = len(opened), (0, 0, 0)
        if isinstance(event, events.CollectionEndEvent):
            anchor, first_value, first_character, deepest = opened.pop()
            anchors[anchor] = (
                values - first_value,
                characters - first_character,
                deepest - depth + 1,
            )
            depth = deepest
        elif isinstance(event, events.CollectionStartEvent):
            opened.append([event.anchor, values, characters, 0])
            size = 1, 0, 1
        elif isinstance(event, events.AliasEvent):
            within_itself = any(event.anchor == each[0] for each in opened)
            size = (1, 0, limits.YAML_DEPTH) if within_itself else anchors.get(event.anchor, size)
        elif isinstance(event, events.ScalarEvent):
            size = anchors[event.anchor] = 1, len(event.value), 0
        values, characters, depth = values + size[0], characters + size[1], depth + size[2]
        if opened:
            opened[-1][3] = max(opened[-1][3], depth)
        for what, count, most in (
            ("values", values, limits.YAML_VALUES),
            ("characters", characters, limits.YAML_CHARACTERS),
            ("levels of nesting", depth, limits.YAML_DEPTH),
        ):
            if count > most:
                problem = f"there are more than {most:,} {what}, with any aliases written out."
                raise error_at(path, event, problem)


def check_for_dvc(path: Path) -> None:
    """DVC loads params.yaml before any stage runs, and takes only plain YAML in UTF-8."""
    try:
        text = path.read_text("utf-8")
    except UnicodeDecodeError:
        raise SettingsError(f"{path}: DVC reads only UTF-8. Save the file as that.") from None
    with reporting(path, text):
        content = YAML(typ="safe", pure=True).load(text)
    if (value := next(_unusable_in_dvc(content), None)) is not None:
        raise SettingsError(f"{path}: DVC needs {value} to be text. Put it in 'single quotes'.")


def _unusable_in_dvc(content: Any) -> Iterator[object]:
    """It takes no dates, and it sorts keys, which fails on numbers beside text."""
    if isinstance(content, date):
        yield content
    if isinstance(content, dict):
        if any(isinstance(key, str) for key in content):
            yield from (f"the key {key}" for key in content if not isinstance(key, str))
        content = list(content.values())
    for each in content if isinstance(content, list) else []:
        yield from _unusable_in_dvc(each)


def error_at(path: Path, at: Any, problem: str) -> SettingsError:
    return SettingsError(f"{path}, line {at.start_mark.line + 1}: {problem}")


@contextmanager
def reporting(path: Path, text: str) -> Iterator[None]:
    try:
        yield
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        line = [*text.split("\n"), ""][mark.line] if mark else ""
        if "\t" in line:
            remedy = "This line has a tab, whose width is unknown. Indent with spaces."
        elif "\xa0" in text:
            remedy = "The file has no-break spaces, as from a web page. Type them again."
        elif "```" in line:
            remedy = "Remove the ``` lines of the Markdown fence."
        elif "\\" in line:
            remedy = "Put a path with backslashes in 'single quotes', or write it with /."
        else:
            remedy = "Write `key: value`, indent with spaces, and put odd names in 'single quotes'."
        place = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or " ".join(str(error).split())
        raise SettingsError(
            f"{path}{place}: this is not valid YAML ({problem}). {remedy}"
        ) from None
