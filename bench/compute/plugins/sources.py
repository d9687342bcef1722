"""The source of a plug-in and of the local modules that it imports, found without running any."""

import ast
import importlib.util
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from bench.compute.files import digest
from bench.spec.errors import SettingsError

_LIBRARIES = {"site-packages", "dist-packages"}


@dataclass
class Sources:
    texts: dict[str, str] = field(default_factory=dict)  # by path, as in `lab/heads.py`
    files: dict[str, Path] = field(default_factory=dict)
    installed: bool = False

    @property
    def sha256(self) -> str:
        return digest(self.texts)

    def add(self, path: str, file: Path) -> None:
        """Line ends are evened out, since git may change them in a clone."""
        try:
            self.texts[path] = importlib.util.decode_source(file.read_bytes())
        except (SyntaxError, UnicodeError):
            if not self.installed:
                raise SettingsError(f"{file} is not UTF-8. Save it again as UTF-8.") from None
        self.files[path] = file


def is_beside(module: str, folder: Path) -> bool:
    """Whether `folder` has the module. A bare folder of that name does not count."""
    path = folder.joinpath(*module.split("."))
    return (path.parent / f"{path.name}.py").is_file() or (path / "__init__.py").is_file()


def find_sources(module: str, folder: Path | None) -> Sources | None:
    """From `folder`, or with none from wherever Python would import it. None if it is not there."""
    top = module.partition(".")[0]
    if folder is None and (places := _places(top)) and not is_local(top, places[0]):
        sources = Sources(installed=True)
        for place in places:
            for file in sorted(place.rglob("*.py")) if place.is_dir() else [place]:
                sources.add(file.relative_to(place.parent).as_posix(), file)
        return sources
    roots = [folder] if folder else [place.parent for place in _places(top)]
    if not (root := next((each for each in roots if is_beside(module, each)), None)):
        return None
    sources, waiting = Sources(), [(module, root)]
    while waiting:
        for path, file in _files_run_by(*waiting.pop()):
            if path not in sources.files:
                sources.add(path, file)
                for name in _imports(path, parsed(sources, path)):
                    waiting += [(name, each) for each in _roots_of(name, top, root)]
    return sources


def parsed(sources: Sources, path: str) -> ast.Module:
    try:
        return ast.parse(sources.texts[path])
    except (SyntaxError, ValueError) as error:
        line, problem = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        raise SettingsError(f"{path}, line {line}: {type(error).__name__}: {problem}") from None


def _roots_of(module: str, own: str, root: Path) -> list[Path]:
    """Nowhere, for a module of Python, of Foldwise or of an installed library."""
    top = module.partition(".")[0]
    if top == own:
        return [root]
    if top == "bench" or top in sys.stdlib_module_names:
        return []
    if is_beside(top, root) or is_beside(module, root):
        return [root]
    return [place.parent for place in _places(top) if is_local(top, place)]


def _places(top: str) -> list[Path]:
    # The path comes first: a module that is already imported may have another name's spec.
    spec: ModuleSpec | None = PathFinder.find_spec(top)
    if not (spec and spec.origin) and top not in sys.modules:
        spec = importlib.util.find_spec(top)  # an editable install has a finder of its own
    if spec is None:
        return []
    own_file = [str(spec.origin)] if spec.has_location else []
    return [Path(each) for each in spec.submodule_search_locations or own_file]


def is_local(top: str, place: Path) -> bool:
    """Whether the module or package at `place` is one that its user edits, not a library."""
    if top == "bench" or top in sys.stdlib_module_names or _LIBRARIES & set(place.parts):
        return False
    return not any(place.parent.glob("*.dist-info"))


def _files_run_by(module: str, root: Path) -> Iterator[tuple[str, Path]]:
    parts = module.split(".")
    for depth in range(1, len(parts) + 1):
        stem = "/".join(parts[:depth])
        paths = (path for path in (f"{stem}/__init__.py", f"{stem}.py") if (root / path).is_file())
        if path := next(paths, None):
            yield path, root / path


def _imports(path: str, tree: ast.Module) -> Iterator[str]:
    """Those inside functions too. `from a import b` may name the module `a.b`."""
    package = path.split("/")[:-1]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package[: len(package) + 1 - node.level] if node.level else []
            base = [*above, *filter(None, [node.module])]
            yield from (".".join([*base, alias.name]) for alias in node.names)
