"""A user could have written every built-in rule: the library uses exported names and documented members only."""

import ast
import re
from importlib import import_module
from pathlib import Path

import pytest

import rewrite
from infer.dims import Expr
from rewrite import kit

LIBRARY = Path(rewrite.__file__).parent / "rules"
DOCS = Path(__file__).parents[3] / "docs"
PUBLIC_MODULES = {"infer", "infer.dims", "infer.facts", "rewrite", "rewrite.kit"}


def code_words(page):
    """The words that a page of the manual has in backticks, outside its examples."""
    prose = re.sub(r"(?ms)^```.*?^```", "", (DOCS / page).read_text())
    return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", prose))))


DOCUMENTED = code_words("rewriting.md") | code_words("rewrite-rules.md")
CLASSES = (rewrite.Builder, rewrite.Graph, rewrite.Match, rewrite.Node, rewrite.Session, rewrite.Value, Expr)
MEMBERS = {name for each in CLASSES for name in (*dir(each), *getattr(each, "__annotations__", ()))}


def is_of_the_project(module):
    return module.partition(".")[0] in ("infer", "rewrite", "factoid")


def private_imports(node):
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names if is_of_the_project(alias.name)]
    names = [alias.name for alias in node.names]
    if node.level == 1 and "." not in (node.module or ""):
        return [name for name in names if name.startswith("_")]
    if node.level:
        return names
    if node.module in PUBLIC_MODULES:
        return [name for name in names if name not in import_module(node.module).__all__]
    return names if is_of_the_project(node.module) else []


def private_means(source):
    """Members go by their names alone, whatever they are read from."""
    found = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            found += private_imports(node)
        elif isinstance(node, ast.Attribute):
            # A graph's class does not list the members that its constructor sets.
            is_of_a_graph = isinstance(node.value, ast.Attribute) and node.value.attr == "graph"
            if (node.attr in MEMBERS or is_of_a_graph) and node.attr not in DOCUMENTED:
                found.append(node.attr)
    return found


@pytest.mark.parametrize("path", sorted(LIBRARY.rglob("*.py")), ids=lambda path: str(path.relative_to(LIBRARY)))
def test_a_module_of_the_library_uses_public_means_only(path):
    found = private_means(path.read_text())
    assert not found


@pytest.mark.parametrize(
    "source",
    [
        "from rewrite.ir.graph import Value",
        "from rewrite.kit import index",
        "from infer.graph import attribute_value",
        "import rewrite.ir.graph",
        "from ..shapes.views import view_source",
        "from .linear import _NORMS",
        "m['x'].stored.count",
        "m.graph.notes",
        "m._captures",
        "dim.terms",
    ],
)
def test_private_means_are_noticed(source):
    assert private_means(source)


def test_the_manual_names_all_of_the_kit():
    assert set(kit.__all__) <= code_words("rewrite-kit.md")
