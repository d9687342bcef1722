"""From a YAML file to a checked model, with errors that name the line."""

import io
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import PydanticCustomError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node

from bench.spec.errors import SettingsError, not_one_of
from bench.spec.text import read_text


class Settings(BaseModel):
    """Refuses unknown keys. A key left empty takes its default."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, str_strip_whitespace=True)

    @classmethod
    def _elsewhere(cls, key: str) -> str:
        """Advice on an unknown key that belongs in another place."""
        return ""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if unknown := [key for key in given if key not in cls.model_fields]:
            problems = [
                f"the setting {not_one_of(key, cls.model_fields)}" + cls._elsewhere(key)
                for key in unknown
            ]
            context = {"problems": " ".join(problems), "key": unknown[0]}
            raise PydanticCustomError("unknown_key", "{problems}", context)
        return stated(given)


def stated(given: dict[str, Any]) -> dict[str, Any]:
    """Without the keys that were left empty, which take their defaults."""
    return {key: value for key, value in given.items() if value not in ("", "~", "null", None)}


Model = TypeVar("Model", bound=Settings)


def load_settings(path: Path, model: type[Model]) -> Model:
    given, text = read_yaml(path)
    return check_settings(given, model, str(path), text)


def read_yaml(path: Path) -> tuple[Any, str]:
    """The file's content, and its text."""
    if not path.is_file():
        raise SettingsError(f"{path}: there is no such file.")
    text = read_text(path).replace("\xa0", " ")  # pasted from a web page
    try:
        # Every value stays text until its field converts it, so a class named 01 or null survives.
        given = YAML(typ="base").load(text)
    except (YAMLError, RecursionError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}" if mark else ""
        raise SettingsError(
            f"{path}{place}: this is not valid YAML ({getattr(error, 'problem', error)}). "
            "Write `key: value`, indent with spaces, and put odd names in 'single quotes'."
        ) from None
    return given or {}, text


def check_settings(given: Any, model: type[Model], source: str, text: str = "") -> Model:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        document = YAML(typ="base").compose(text)
        problems = [_describe(dict(each), source, document) for each in error.errors()]
        raise SettingsError.listing(problems) from None


def to_yaml(content: dict[str, Any]) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 4096
    yaml.dump(content, text)
    return text.getvalue()


def _describe(error: dict[str, Any], source: str, document: Node | None) -> str:
    # Pydantic also names each member of a union, as `literal['all']` or `constrained-int`.
    keys = [k for k in error["loc"] if isinstance(k, str) and k.isidentifier() and k != "str"]
    if error["type"] == "unknown_key":
        return f"{source}{_line_of([*keys, error['ctx']['key']], document)}: {error['msg']}"
    if error["type"] == "value_error":
        problem = str(error["ctx"]["error"])
    elif error["type"] == "missing":
        problem = "this setting is required. Add it."
    elif error["type"] in ("model_type", "dict_type"):
        problem = "expected `key: value` settings, with a space after each colon."
    else:
        problem = f"{error['msg']}, not {str(error['input'])[:80]!r}."
    setting = ".".join(keys) + ": " if keys else ""
    return f"{source}{_line_of(keys, document)}: {setting}{problem}"


def _line_of(keys: list[str], node: Node | None) -> str:
    place = ""
    for key in keys:
        pairs = node.value if isinstance(node, MappingNode) else []
        for name, value in pairs:
            if name.value == key:
                place, node = f", line {name.start_mark.line + 1}", value
    return place
