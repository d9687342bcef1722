"""From a YAML file to a checked model, with errors that name the line."""

import io
import re
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from ruamel.yaml import YAML

from bench.spec.errors import SettingsError, not_one_of, suggestion
from bench.spec.typed_values import as_meant
from bench.spec.yaml_checks import check_for_dvc
from bench.spec.yaml_file import key_form, line_of, read_document

EMPTY = ("", "~", "null", "Null", "NULL", None)

_KEYS = {"matrix": "matrix"}  # how each setting of any model is spelled, by its `key_form`


class _Refused(NamedTuple):
    """Stands in for a value, so that pydantic reports it together with the file's other errors."""

    problem: str


class Settings(BaseModel):
    """Refuses unknown keys. A key left empty takes its default."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, str_strip_whitespace=True, extra="forbid"
    )
    read_by_dvc: ClassVar[bool] = False

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        _KEYS.update({key_form(key): key for key in cls.model_fields})

    @classmethod
    def _elsewhere(cls, key: str) -> str:
        """Advice on an unknown key that belongs in another place."""
        return ""

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        fields, meant = cls.model_fields, {}
        for key, value in given.items():
            if key not in fields:
                advice = cls._elsewhere(key)
                meant[key] = _Refused(f"the setting {not_one_of(str(key), fields)}{advice}")
            elif value not in EMPTY:
                try:
                    meant[key] = as_meant(value, fields[key].annotation)
                except ValueError as error:
                    meant[key] = _Refused(str(error))
        return meant


def stated(given: dict[str, Any]) -> dict[str, Any]:
    """Without the keys that were left empty, which take their defaults. A misspelt one stays."""
    known = set(_KEYS.values())
    return {key: value for key, value in given.items() if value not in EMPTY or key not in known}


Model = TypeVar("Model", bound=Settings)


def load_settings(path: Path, model: type[Model]) -> Model:
    given, text = read_yaml(path)
    if model.read_by_dvc:
        check_for_dvc(path)
    return check_settings(given, model, str(path), text)


def read_yaml(path: Path) -> tuple[Any, str]:
    """The file's content, and its text."""
    return read_document(path, _KEYS)


def check_settings(given: Any, model: type[Model], source: str, text: str = "") -> Model:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        problems = [_describe(dict(each), source, text) for each in error.errors()]
        raise SettingsError.listing(list(dict.fromkeys(problems))) from None


def to_yaml(content: dict[str, Any]) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 4096
    yaml.dump(content, text)
    return text.getvalue()


def problem_of(error: dict[str, Any]) -> str:
    """One of pydantic's errors, in our words."""
    given = error["input"]
    if isinstance(given, _Refused):
        return given.problem
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    if error["type"] == "missing":
        return "this setting is required. Add it."
    if error["type"] in ("model_type", "dict_type"):
        return "expected `key: value` settings, with a space after each colon."
    words = re.findall(r"'(.*?)'", error["msg"]) if error["type"] == "literal_error" else []
    return f"{error['msg']}, not {str(given)[:80]!r}.{suggestion(str(given)[:80], words)}"


def _describe(error: dict[str, Any], source: str, text: str) -> str:
    # Pydantic also names each member of a union, as `literal['all']` or `constrained-int`.
    keys = [k for k in error["loc"] if isinstance(k, str) and k.isidentifier() and k != "str"]
    if error["type"] == "extra_forbidden":
        return f"{source}{line_of([str(k) for k in error['loc']], text)}: {problem_of(error)}"
    setting = ".".join(keys) + ": " if keys else ""
    return f"{source}{line_of(keys, text)}: {setting}{problem_of(error)}"
