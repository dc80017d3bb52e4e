"""Reaching the packages `infer` and `rewrite` when a user's file of the same name comes first on `sys.path`.

Nothing here acts unless one of them is shadowed. If the file is the running script, the package takes its name back.
Any other file may be a module that the user imports, so it keeps the name: the package is loaded under a private one,
and the import statements of factoid's own modules, and of plugins, are redirected to that.
"""

from __future__ import annotations

import builtins
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, spec_from_file_location
from types import ModuleType

_PACKAGES = ("infer", "rewrite")
_ROOT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
"""The three packages lie side by side, in a checkout and in an installed wheel alike."""

_loaded_as: dict[str, str] = {}
"""For each package that is shadowed, its name in `sys.modules`."""


def _import_name(module: str) -> str:
    """The name under which one of factoid's modules is imported."""
    package, dot, rest = module.partition(".")
    return _loaded_as.get(package, package) + dot + rest


def protect_packages() -> None:
    """Looks for files that shadow the packages. It can be called again after `sys.path` has changed."""
    for package in _PACKAGES:
        if package in _loaded_as or not os.path.isfile(_source(package)):
            continue
        found = _file_found_for(package)
        if _is_same_file(found, _source(package)):
            continue
        script = getattr(sys.modules.get("__main__"), "__file__", None)
        is_script = package not in sys.modules and _is_same_file(found, script)
        _loaded_as[package] = package if is_script else f"_factoid_{package}"
        if _FINDER not in sys.meta_path:
            sys.meta_path.insert(0, _FINDER)


def exported_by(module: str) -> dict[str, object]:
    """The `__all__` of one of factoid's modules, and the names that it lists."""
    protect_packages()
    loaded = import_module(_import_name(module))
    return {name: getattr(loaded, name) for name in ("__all__", *loaded.__all__)}


def _source(package: str) -> str:
    return os.path.join(_ROOT, package, "__init__.py")


def _file_found_for(package: str) -> str | None:
    """What `import package` would give, without running it."""
    if package in sys.modules:
        return getattr(sys.modules[package], "__file__", None)
    spec = find_spec(package)
    return spec.origin if spec else None


def _is_same_file(first: str | None, second: str | None) -> bool:
    return first is not None and second is not None and os.path.realpath(first) == os.path.realpath(second)


class RedirectingLoader(SourceFileLoader):
    """Runs a file in which `import infer` and `import rewrite` mean factoid's packages."""

    def exec_module(self, module: ModuleType) -> None:
        if _loaded_as:
            vars(module)["__builtins__"] = {**vars(builtins), "__import__": _redirected_import}
        super().exec_module(module)


def _redirected_import(
    name: str,
    globals: dict[str, object] | None = None,
    locals: dict[str, object] | None = None,
    fromlist: Sequence[str] = (),
    level: int = 0,
) -> ModuleType:
    return builtins.__import__(name if level else _import_name(name), globals, locals, fromlist, level)


class _PackageFinder:
    """Finds the shadowed packages, and gives each module of the three packages the redirecting loader."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        packages = {_import_name(package): package for package in _PACKAGES}
        if name in packages:
            source = _source(packages[name])
            return spec_from_file_location(name, source, loader=RedirectingLoader(name, source))
        if name.partition(".")[0] not in (*packages, __package__):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = RedirectingLoader(name, spec.loader.path)
        return spec


_FINDER = _PackageFinder()
