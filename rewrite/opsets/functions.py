"""A model's own functions. One that means the same in the new opset stays, and any other is inlined first.

How a node is converted depends on its types, ranks and constants, which only a call gives it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from onnx import FunctionProto

from infer.graph import graphs_in, opset_versions

from ..ir.graph import Model
from ..patch.session import Session
from ..static.functions import callee, inline_function
from .history import EXTENSIONS, UPWARD, version_in, versions_between
from .planning import Unconverted
from .support import loses_types

_INLINING = replace(inline_function, group="opsets")


def inline_changing_functions(session: Session, opset: int) -> Iterator[Unconverted]:
    changing = _changing(session.model, opset)
    work = session.graph.find() if changing else []
    while work:
        node = work.pop()
        function = callee(node) if node.live else None
        if function is None or _key(function) not in changing:
            continue
        explained, session.explain = session.explain, _INLINING.name
        added = session.apply(_INLINING, node)
        session.explain = explained
        if added is None:
            reason = session.explanations.pop(node, "it is never run")
            yield Unconverted(node.label, node.op_type, f"its function must be inlined to be converted, but {reason}")
            continue
        work += [*added, *(inner for made in added for body in made.subgraphs for inner in body.find())]


def _key(function: FunctionProto) -> tuple[str, str, str]:
    return function.domain, function.name, function.overload


def _changing(model: Model, opset: int) -> set[tuple[str, str, str]]:
    """The functions that have a node which may not stay as it is, and those that call one."""
    changing, calls = set(), {}
    for function in model.source.functions:
        source = opset_versions(function.opset_import).get("", model.solution.opsets.get("", 0))
        nodes = [node for graph in graphs_in(function) for node in graph.node]
        calls[_key(function)] = {(node.domain, node.op_type, node.overload) for node in nodes}
        if not all(_stays(node.op_type, source, opset) for node in nodes if node.domain in ("", "ai.onnx")):
            changing.add(_key(function))
    while callers := {key for key, called in calls.items() if called & changing} - changing:
        changing |= callers
    return changing


def _stays(op_type: str, source: int, opset: int) -> bool:
    """Whether every node of an operator means the same, and loads, in both opsets."""
    if version_in(op_type, source) is None:
        return False
    crossed = [(op_type, version) for version in versions_between(op_type, source, opset)]
    if opset < source:
        return not crossed
    return (
        EXTENSIONS.issuperset(crossed) and UPWARD.keys().isdisjoint(crossed) and not loses_types(op_type, source, opset)
    )
