"""The built-in rules, control flow apart, use only what the manual offers to a user's rule."""

import ast
import re
from importlib import import_module
from pathlib import Path

import pytest

from infer import kit
from infer.ops.families import all_rules

ROOT = Path(__file__).parents[3]
MANUAL = (ROOT / "docs/operator-rules.md").read_text("utf-8")
MODULES = [path for folder in ("standard", "microsoft") for path in sorted((ROOT / "infer/ops" / folder).rglob("*.py"))]
EXPORTING = ("infer.kit", "infer.dims", "infer.facts")
TAKE_FORMULAS_APART = {"elements", "floats", "indexing", "reshaping"}


def documented_members(heading):
    section = MANUAL.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    first_cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    return set(re.findall(r"`(\w+)[^`]*`", " ".join(first_cells)))


DOCUMENTED = {kit.Site: documented_members("The node"), kit.Tensor: documented_members("A tensor")}
INTERNAL = {name for kind in DOCUMENTED for name in dir(kind) if not name.startswith("__")}.difference(
    *DOCUMENTED.values()
)


def may_import(path, source, name):
    if source in EXPORTING:
        return name in import_module(source).__all__
    if source == "infer.dims.forms":
        return path.stem in TAKE_FORMULAS_APART
    folder = path.relative_to(ROOT).parts[2]
    if f"{source}.".startswith(f"infer.ops.{folder}."):
        return True
    if source.startswith("infer.ops.standard."):
        return getattr(import_module(source), name) in [entry.rule for entry in all_rules().values()]
    return source.partition(".")[0] not in ("", "infer", "rewrite", "factoid")


def private_means(path, text):
    found = []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            found += [alias.name for alias in node.names if not may_import(path, alias.name, "")]
        elif isinstance(node, ast.ImportFrom):
            source = "." * node.level + (node.module or "")
            found += [f"{source}.{alias.name}" for alias in node.names if not may_import(path, source, alias.name)]
        elif isinstance(node, ast.Attribute) and node.attr in INTERNAL:
            found.append(f".{node.attr}")
    return found


@pytest.mark.parametrize("path", MODULES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_rule_module_uses_public_means_only(path):
    assert private_means(path, path.read_text("utf-8")) == []


@pytest.mark.parametrize(
    "line",
    [
        "node.scope",
        "node.output.state",
        "import infer.solver",
        "from ...solver import Site",
        "from infer.kit.notation import relate",
        "from infer.dims.forms import cancel",
        "from infer.ops.control.bodies import Body",
        "from infer.ops.standard.values.elements import fit",
    ],
)
def test_a_reach_past_the_kit_is_noticed(line):
    assert len(private_means(ROOT / "infer/ops/microsoft/text.py", line)) == 1


def test_every_documented_member_exists():
    for kind, members in DOCUMENTED.items():
        assert members
        assert members <= set(dir(kind))


def test_the_manual_names_all_of_the_kit():
    assert [name for name in kit.__all__ if not re.search(rf"[`@]{name}\b", MANUAL)] == []
