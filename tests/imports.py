"""Who imports what, read from the source. Imports inside functions and for type checkers count like any other."""

import ast
from dataclasses import dataclass
from functools import cached_property
from importlib.util import resolve_name


@dataclass(frozen=True)
class Import:
    module: str
    name: str | None
    """What is taken from the module, or None where the module itself is imported."""


class Sources:
    def __init__(self, root, packages):
        self.trees, self.lengths, self.packages = {}, {}, set()
        for package in packages:
            for path in sorted((root / package).rglob("*.py")):
                parts = path.relative_to(root).with_suffix("").parts
                module = ".".join(parts[:-1] if path.stem == "__init__" else parts)
                text = path.read_text("utf-8")
                self.trees[module], self.lengths[module] = ast.parse(text), text.count("\n")
                if path.stem == "__init__":
                    self.packages.add(module)

    @cached_property
    def imports(self):
        return {module: list(self._read(module)) for module in self.trees}

    def _read(self, module):
        package = module if module in self.packages else module.rpartition(".")[0]
        for node in ast.walk(self.trees[module]):
            if isinstance(node, ast.Import):
                yield from (Import(alias.name, None) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), package)
                for alias in node.names:
                    if f"{base}.{alias.name}" in self.trees:
                        yield Import(f"{base}.{alias.name}", None)
                    else:
                        yield Import(base, alias.name)

    def own_imports(self, module):
        return [entry for entry in self.imports[module] if entry.module in self.trees]

    def exports(self, module):
        for node in self.trees[module].body:
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
                return set(ast.literal_eval(node.value))
        return set()

    def home(self, entry):
        """The module that defines an imported name, past those that only hand it on."""
        if entry.name is not None:
            for other in self.own_imports(entry.module):
                if other.name == entry.name:
                    return self.home(other)
        return entry.module

    def reached_from(self, *packages):
        """The modules of these packages, those that define what they import, and so on."""
        found = {module for module in self.trees if within(module, *packages)}
        waiting = list(found)
        while waiting:
            homes = set(map(self.home, self.own_imports(waiting.pop())))
            waiting += homes - found
            found |= homes
        return found


def within(module, *packages):
    return any(f"{module}.".startswith(f"{package}.") for package in packages)
