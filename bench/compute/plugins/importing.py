"""Imports kept source under a package of its own, so that two versions can run in one process."""

import builtins
import linecache
import sys
import threading
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from bench.compute.plugins.sources import is_local

_INSTALLING = threading.Lock()


def import_kept(module: str, texts: dict[str, str], package: str) -> ModuleType:
    with _INSTALLING:
        if not any(isinstance(each, _Kept) and each.package == package for each in sys.meta_path):
            sys.meta_path.insert(0, _Kept(package, texts))
    return import_module(f"{package}.{module}")


def _require_library(name: str) -> None:
    top = name.partition(".")[0]
    module = vars(sys.modules[top])
    places = module.get("__path__") or filter(None, [module.get("__file__")])
    for place in places:
        if is_local(top, Path(place)):
            raise RuntimeError(
                f"{place} is found only through sys.path, so an edit to it would go unnoticed. Put "
                "it beside the plug-in or on PYTHONPATH, or install it."
            )


class _Kept(MetaPathFinder, Loader):
    def __init__(self, package: str, texts: dict[str, str]) -> None:
        self.package, self._texts = package, texts
        self._tops = {path.split("/")[0].removesuffix(".py") for path in texts}

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        package, *parts = name.split(".")
        if package != self.package:
            return None
        folder = "".join(f"{part}/" for part in parts)
        is_package = any(each.startswith(folder) for each in self._texts)
        file = f"{folder}__init__.py" if is_package else f"{folder[:-1]}.py"
        if not is_package and file not in self._texts:
            return None
        return ModuleSpec(name, self, origin=file, is_package=is_package)

    def exec_module(self, module: ModuleType) -> None:
        path = str(module.__spec__ and module.__spec__.origin)
        text, file = self._texts.get(path, ""), f"{self.package}/{path}"
        linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
        own = vars(builtins) | {"__import__": self._import}
        vars(module).update(__file__=file, __builtins__=own)
        exec(compile(text, file, "exec", dont_inherit=True), vars(module))

    def _import(
        self,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        top = name.partition(".")[0]
        if level or top not in self._tops:
            module = __import__(name, globals, locals, fromlist, level)
            if not level:
                _require_library(name)
            return module
        module = __import__(f"{self.package}.{name}", globals, locals, fromlist, 0)
        return module if fromlist else sys.modules[f"{self.package}.{top}"]
