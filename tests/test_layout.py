"""Imports point one way."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = [
    "infer.errors",
    "infer.dims",
    "infer.facts",
    "infer.graph",
    "infer.constraints",
    "infer.solver",
    "infer.kit",
    "infer.ops",
    "infer",
    "rewrite",
    "factoid",
]


def layer(module):
    return next((index for index, name in enumerate(LAYERS) if f"{module}.".startswith(f"{name}.")), -1)


def imports(path):
    package = ".".join(path.relative_to(ROOT).parent.parts)
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("package", ["infer", "rewrite", "factoid"])
def test_no_module_imports_from_a_layer_above_it(package):
    paths = list((ROOT / package).rglob("*.py"))
    assert paths
    for path in paths:
        own = layer(".".join(path.relative_to(ROOT).with_suffix("").parts))
        assert not [name for name in imports(path) if layer(name) > own], path
        assert package == "factoid" or not [name for name in imports(path) if name.startswith(("click", "rich"))], path
