"""Operators that the user forbids, and those that have no rule."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase

from onnx import NodeProto

from ..graph.nesting import graphs_in
from ..graph.node import SourceNode
from ..ops.signatures import last_known_opset, signature
from ..queries.gaps import all_sites
from ..solver import Site
from ..solving import Solution
from .findings import Diagnosis, blame
from .remedies import Remedies
from .sizes import witness

_OF_SIZES = frozenset({"Shape", "Size", "Range", "If", "Loop"})
"""With the operators on sequences, those that fixed sizes can remove."""
_DECIDING = {"If": 1, "Loop": 2, "Range": 3}
"""How many of the first inputs must follow from sizes for that."""


def forbidden_operators(solution: Solution, patterns: Collection[str], remedies: Remedies) -> Iterator[Diagnosis]:
    """A runtime must load every node, so those in branches that are never taken and in functions count too.

    `solution` is restricted to the stated range, from which the remedy takes its sizes.
    """
    if not patterns:
        return
    found: dict[tuple[str, str], list[NodeProto]] = {}
    for graph in graphs_in(solution.model):
        for node in graph.node:
            found.setdefault(("" if node.domain == "ai.onnx" else node.domain, node.op_type), []).append(node)
    for (domain, op_type), nodes in found.items():
        if any(_matches(pattern, domain, op_type) for pattern in patterns):
            name, first = _full_name(domain, op_type), SourceNode(nodes[0])
            others = f" and {len(nodes) - 1:,} more" if len(nodes) > 1 else ""
            message = f"{name} is forbidden, and is used by node '{first.name}'{others}"
            remedy = _remedy(solution, first, remedies)
            yield Diagnosis("forbidden-operator", name, message, first.name, op_type, remedy=remedy)


def _matches(pattern: str, domain: str, op_type: str) -> bool:
    spellings = op_type, f"{domain or 'ai.onnx'}::{op_type}", f"{domain or 'ai.onnx'}.{op_type}"
    return any(fnmatchcase(spelling.casefold(), pattern.casefold()) for spelling in spellings)


def _remedy(solution: Solution, node: SourceNode, remedies: Remedies) -> str | None:
    tensors = solution.scope.tensors
    deciding = [tensors[name] for name in node.inputs[: _DECIDING.get(node.op_type, 0)] if name in tensors]
    is_of_sizes = all(None not in (tensor.elements or [None]) for tensor in deciding)
    if not node.domain and (node.op_type in _OF_SIZES or "Sequence" in node.op_type) and is_of_sizes:
        return remedies.make_static(witness(solution) or {})
    computed = [name for name in node.inputs if name in tensors and tensors[name].producer]
    computed = [name for name in computed if tensors[name].current().elements is None]
    return remedies.cut_before(dict.fromkeys(computed)) if computed else None


def misspelt_operators(solution: Solution, patterns: Collection[str]) -> Iterator[str]:
    """A misspelt name would forbid nothing. It may also be that of a custom operator, so this only warns."""
    from difflib import get_close_matches

    for pattern in [pattern for pattern in patterns if pattern.isidentifier()]:
        if signature("", pattern, last_known_opset("") or 1) is None:
            present = {node.op_type for graph in graphs_in(solution.model) for node in graph.node}
            if pattern.casefold() not in map(str.casefold, present):
                for near in get_close_matches(pattern, sorted(present), 1, cutoff=0.75):
                    yield f"the model has no operator '{pattern}' to forbid; did you mean '{near}'?"


def unknown_operators(solution: Solution) -> Iterator[Diagnosis]:
    found: dict[str, Site] = {}
    for site in all_sites(solution.scope):
        if not site.operator.known:
            found.setdefault(_full_name(site.node.domain, site.op_type), site)
    for name, site in found.items():
        message = f"{site} has no rule, so it may freeze sizes or mix samples unseen; --plugin can give it one"
        yield Diagnosis("unknown-operator", name, message, **blame(site))


def _full_name(domain: str, op_type: str) -> str:
    return f"{domain}::{op_type}" if domain else op_type
