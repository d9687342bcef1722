"""The form that encoders, views, poolings and solvers share."""

from typing import Any, ClassVar, Self

from pydantic import field_validator, model_validator

from bench.spec.settings_file import Settings


class Named(Settings):
    """A choice that is written as its name alone, or as a mapping with options."""

    name: str | None = None

    _WITHOUT_OPTIONS: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given

    @field_validator("name", mode="before")
    @classmethod
    def _any_case(cls, given: Any) -> Any:
        return given.lower() if isinstance(given, str) and ":" not in given else given

    def options_given(self) -> set[str]:
        return set(self.model_dump(exclude_defaults=True))

    def written_out(self) -> dict[str, Any]:
        bare = self.name in self._WITHOUT_OPTIONS
        return self.model_dump(include={"name"} if bare else None, exclude_none=True)

    @model_validator(mode="after")
    def _options_apply(self) -> Self:
        unused = self.options_given() - set(self.written_out())
        if unused:
            raise ValueError(
                f"{self.name} has no option `{min(unused)}`. Remove it, or set `name`."
            )
        return self
