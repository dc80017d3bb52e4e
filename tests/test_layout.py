"""The structure that docs/architecture.md describes."""

import ast
import re
from collections import Counter, defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

from tests.imports import Sources, within

ROOT = Path(__file__).parent.parent
SOURCES = Sources(ROOT, ["infer", "rewrite", "factoid"])
LAYERS = [
    "infer.errors",
    "infer.dims",
    "infer.facts",
    "infer.graph",
    "infer.constraints",
    "infer.solver",
    "infer.kit",
    "infer.ops",
    "infer.solving",
    "infer.values",
    "infer",
    "rewrite",
    "factoid",
]
OFFERED_BY_INFER = {
    "infer",
    "infer.constraints",
    "infer.dims",
    "infer.dims.forms",
    "infer.explain",
    "infer.facts",
    "infer.graph",
    "infer.solving",
    "infer.values",
    "infer.writing",
}
"""The rewriter may use what these export, and nothing else of `infer`."""

KERNEL = ["rewrite.proof.kernel", "rewrite.proof.algebra", "rewrite.proof.semantics", "infer.dims.operators"]
"""With the modules that serve it by registering themselves, which it does not import by name."""
TRUSTED = [
    *KERNEL,
    "rewrite.operators",
    "rewrite.reference",
    "rewrite.rounding",
    "infer.constraints",
    "infer.dims",
    "infer.errors",
    "infer.facts",
    "infer.graph",
]
MOST_FILES = 15


def layer(module):
    return next(index for index, name in enumerate(LAYERS) if within(module, name))


def circle(edges):
    try:
        TopologicalSorter(edges).prepare()
    except CycleError as error:
        return error.args[1]
    return None


def module_edges(sources):
    return {module: {entry.module for entry in sources.own_imports(module)} - {module} for module in sources.trees}


def sibling_edges(sources):
    """Each import as an edge between the two files or folders, side by side in one package, that it joins."""
    edges = defaultdict(set)
    for module, targets in module_edges(sources).items():
        for target in targets:
            if not within(module, target) and not within(target, module):
                start, end = module.split("."), target.split(".")
                depth = next(at for at, (a, b) in enumerate(zip(start, end), 1) if a != b)
                edges[".".join(start[:depth])].add(".".join(end[:depth]))
    return edges


def test_no_module_imports_from_a_layer_above_it():
    edges = module_edges(SOURCES)
    assert not [(module, target) for module in edges for target in edges[module] if layer(target) > layer(module)]


def test_modules_import_in_no_circle():
    assert circle(module_edges(SOURCES)) is None


def test_folders_import_in_no_circle():
    assert circle(sibling_edges(SOURCES)) is None


@pytest.mark.parametrize(
    "text",
    ["from . import b", "def f():\n    from .b import g", "if TYPE_CHECKING:\n    from p.b import G", "import p.b"],
)
def test_a_circle_is_seen_however_it_is_written(tmp_path, text):
    (tmp_path / "p").mkdir()
    for name, content in {"__init__": "", "a": text, "b": "from .a import f"}.items():
        (tmp_path / "p" / f"{name}.py").write_text(content)
    assert set(circle(module_edges(Sources(tmp_path, ["p"])))) == {"p.a", "p.b"}


def test_only_the_command_line_knows_of_terminals():
    users = {
        module for module, entries in SOURCES.imports.items() for e in entries if within(e.module, "click", "rich")
    }
    assert users
    assert all(within(module, "factoid") for module in users)


def test_the_rewriter_uses_only_what_infer_exports():
    used = {entry for module in SOURCES.trees if within(module, "rewrite") for entry in SOURCES.own_imports(module)}
    used = {entry for entry in used if within(entry.module, "infer")}
    assert used
    assert not {e for e in used if e.module not in OFFERED_BY_INFER or e.name not in SOURCES.exports(e.module)}


def test_no_private_name_is_imported():
    names = [(module, entry.name or "") for module in SOURCES.trees for entry in SOURCES.own_imports(module)]
    assert not [(module, name) for module, name in names if name.startswith("_")]


def test_the_kernel_rests_on_no_inference_search_or_replay():
    reached = SOURCES.reached_from(*KERNEL)
    assert {"infer.constraints.store", "rewrite.proof.semantics.operators.indexing"} <= reached
    assert not {module for module in reached if not within(module, *TRUSTED)}


def test_the_manual_says_how_many_lines_a_proof_rests_on():
    said = re.search(r"rests on some ([\d,]+) lines", (ROOT / "docs/proving.md").read_text("utf-8"))
    counted = sum(SOURCES.lengths[module] for module in SOURCES.reached_from(*KERNEL))
    assert int(said[1].replace(",", "")) == pytest.approx(counted, rel=0.03)


def test_a_folder_is_small_enough_to_take_in():
    files = Counter(module.rpartition(".")[0] for module in SOURCES.trees.keys() - SOURCES.packages)
    assert not {folder: count for folder, count in files.items() if count > MOST_FILES}


def test_a_name_is_that_of_one_class():
    homes = defaultdict(list)
    for module, tree in SOURCES.trees.items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(module)
    assert not {name: modules for name, modules in homes.items() if len(modules) > 1}


def test_a_loop_hides_no_condition_in_its_iterable():
    hidden = []
    for module, tree in SOURCES.trees.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.For | ast.comprehension) and isinstance(node.iter, ast.IfExp):
                hidden.append(f"{module}:{node.iter.lineno}")
    assert not hidden
