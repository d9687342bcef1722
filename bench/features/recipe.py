"""How a feature set of images is made, and the key that each of its bags is stored under."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol

from bench.compute.files import digest
from bench.features.encoders import Weights
from bench.features.store import Entry
from bench.images.sources import FIELD, SLIDE, Source, content_digest
from bench.images.views import Perturb
from bench.spec.errors import BenchError
from bench.spec.params import Robustness
from bench.spec.view import View


class Extractor(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def precision(self) -> str: ...

    def description(self) -> dict[str, Any]: ...

    def what_changes_features(self) -> dict[str, Any]: ...

    def extract(
        self, sources: Iterable[Source], view: View, perturb: Perturb | None
    ) -> Iterator[tuple[Source, Entry | BenchError]]: ...


class Recipe(NamedTuple):
    extractor: Extractor
    view: View
    method: int
    perturbation: tuple[str, Robustness, int] | None = None  # its name, settings and method
    weights: Weights | None = None  # of the network, where the extractor runs one

    def record(self) -> dict[str, Any]:
        return {"encoder": self.extractor.description(), **self._settings()}

    def signature(self) -> str:
        return digest(self._settings() | self.extractor.what_changes_features())

    def _settings(self) -> dict[str, Any]:
        precision = self.extractor.precision
        settings = {"view": self.view.written_out(), "precision": precision, "method": self.method}
        if self.perturbation:
            name, strengths, version = self.perturbation
            settings["perturbation"] = {"name": name, "method": version, **strengths.model_dump()}
        return settings


class Listed(NamedTuple):
    """An image, with the hash that the inventory gave it."""

    source: Source
    sha256: str
    # Whether its size and times are still those at which it was hashed, if they are known.
    is_untouched: Callable[[], bool] | None = None

    def is_as_listed(self) -> bool:
        """Hashing a slide again can cost more than encoding it."""
        if self.is_untouched and self.is_untouched():
            return True
        return content_digest(self.source.path) == self.sha256

    def key(self, signature: str, view: View) -> str:
        return digest([signature, self.sha256, *self._reading(view)])[:32]

    def _reading(self, view: View) -> list[str | float | None]:
        """What decides a sample's tiles besides its bytes and the view."""
        kind = self.source.kind
        if view.scale(kind == SLIDE):
            return [kind, self.source.mpp]
        return [] if kind == FIELD else [kind]
