"""Loading a user's rules from a file."""

from __future__ import annotations

import sys
import traceback
from importlib.util import module_from_spec, spec_from_loader
from os import PathLike, fspath
from types import ModuleType

from infer import UsageError

from ..shadowing import RedirectingLoader

__all__ = ["load_plugin"]


def load_plugin(path: str | PathLike[str]) -> ModuleType:
    """Runs a Python file, whose decorators register its rules, as `--plugin` does. Returns it as a module."""
    file = fspath(path)
    loader = RedirectingLoader(f"factoid_plugin_{len(sys.modules)}", file)
    spec = spec_from_loader(loader.name, loader)
    assert spec is not None
    module = sys.modules[loader.name] = module_from_spec(spec)
    try:
        loader.exec_module(module)
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
        where = f"{file}, line {lines[-1]}" if lines else file
        raise UsageError(f"plugin {where}: {type(error).__name__}: {error}") from error
    return module
