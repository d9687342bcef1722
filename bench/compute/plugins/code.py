"""A plug-in by reference. It pickles as a name, a hash and a path, and imports only on `load`."""

import linecache
import sys
import traceback
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, reduce
from importlib import import_module
from pathlib import Path
from typing import Any, Self

from bench.compute.files import digest, read_json, write_json
from bench.compute.plugins.importing import import_kept
from bench.compute.plugins.seeding import seeded
from bench.compute.plugins.sources import Sources, find_sources
from bench.spec.errors import BenchError, suggestion


@dataclass(frozen=True)
class Code(ABC):
    name: str  # module:attribute

    @abstractmethod
    def load(self) -> Any: ...

    @property
    def package(self) -> str:
        """The top of the modules whose lines an error names."""
        return self.name.partition(":")[0].partition(".")[0]

    def apart(self, use: str) -> Self:
        """With modules of its own for this use, if they are ours to import."""
        return self

    def fault(self, problem: str) -> BenchError:
        return BenchError(f"{self.name}: {problem}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Whatever goes wrong inside is reported with the plug-in's name and its line."""
        try:
            yield
        except BenchError:
            raise
        except (Exception, SystemExit) as error:
            problem, source = f"{type(error).__name__}: {error}", ""
            if place := self._place_of(error):
                problem = f"{place[0]}, line {place[1]}: {problem}"
                source = f"\n    {linecache.getline(*place).strip()}".rstrip()
            raise self.fault(self._reworded(problem, error) + source) from error

    def _place_of(self, error: BaseException) -> tuple[str, int] | None:
        """The innermost line of its own; or, if the method was inherited, the first not ours."""
        steps = [
            (frame.f_globals.get("__name__", "").partition(".")[0], frame.f_code.co_filename, line)
            for frame, line in traceback.walk_tb(error.__traceback__)
        ]
        own = [step for step in reversed(steps) if step[0] == self.package]
        others = [step for step in steps if step[0] not in ("bench", *sys.stdlib_module_names)]
        return next(((file, line) for _, file, line in (*own, *others)), None)

    def _reworded(self, problem: str, error: BaseException) -> str:
        return problem


@dataclass(frozen=True)
class Given(Code):
    """An object from the caller's own session."""

    value: Any

    def load(self) -> Any:
        return self.value


@dataclass(frozen=True)
class _Pinned(Code):
    sha256: str

    @abstractmethod
    def _module(self, name: str) -> Any: ...

    def load(self) -> Any:
        module, _, attribute = self.name.partition(":")
        with self.blamed(), seeded(0):
            found = self._module(module)
            if not hasattr(found, first := attribute.partition(".")[0]):
                raise self.fault(f'{module} has no "{first}".{suggestion(first, dir(found))}')
            return reduce(getattr, attribute.split("."), found)


@dataclass(frozen=True)
class Installed(_Pinned):
    def _module(self, name: str) -> Any:
        if (found := _installed_hash(self.package)) != self.sha256:
            state = "has changed since this version was submitted" if found else "is not installed"
            raise self.fault(f"{self.package} {state}. Install the release that it had.")
        return import_module(name)


@dataclass(frozen=True)
class Kept(_Pinned):
    """Runs from the copy of its source, whatever has become of the user's files."""

    copy: Path | Sources
    use: str = ""

    @property
    def package(self) -> str:
        return f"bench_plugin_{digest([self.sha256, self.name, self.use])[:16]}"

    def apart(self, use: str) -> Self:
        return replace(self, use=use)

    def _module(self, name: str) -> Any:
        texts = self.copy.texts if isinstance(self.copy, Sources) else read_copy(self.copy)
        if digest(texts) != self.sha256:
            raise self.fault(
                f"the copy of its source, {self.copy}, is missing or damaged. Restore it from git."
            )
        return import_kept(name, texts, self.package)

    def _reworded(self, problem: str, error: BaseException) -> str:
        if isinstance(error, OSError) and self.package in str(error):
            problem += ". Only Python files are kept; an encoder gets any other as `weights`."
        return problem.replace(f"{self.package}/", "").replace(f"{self.package}.", "")


def write_copy(file: Path, sources: Sources) -> None:
    """As lines in JSON, which git can compare and no formatter rewrites."""
    write_json(file, {path: text.split("\n") for path, text in sorted(sources.texts.items())})


def read_copy(file: Path) -> dict[str, str]:
    """Empty if it is missing or damaged."""
    try:
        return {path: "\n".join(lines) for path, lines in read_json(file).items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


@cache
def _installed_hash(package: str) -> str | None:
    sources = find_sources(package, None)
    return sources.sha256 if sources else None
