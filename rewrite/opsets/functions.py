"""Which of a model's own functions mean the same in another opset."""

from __future__ import annotations

from onnx import FunctionProto

from infer.graph import graphs_in, opset_versions

from ..ir.graph import Model
from .history import EXTENSIONS, UPWARD, version_in, versions_between
from .support import loses_types


def function_key(function: FunctionProto) -> tuple[str, str, str]:
    return function.domain, function.name, function.overload


def changing_functions(model: Model, opset: int) -> set[tuple[str, str, str]]:
    """The functions that have a node which may not stay as it is, and those that call one."""
    changing, calls = set(), {}
    for function in model.source.functions:
        source = opset_versions(function.opset_import).get("", model.solution.opsets.get("", 0))
        nodes = [node for graph in graphs_in(function) for node in graph.node]
        calls[function_key(function)] = {(node.domain, node.op_type, node.overload) for node in nodes}
        if not all(stays(node.op_type, source, opset) for node in nodes if node.domain in ("", "ai.onnx")):
            changing.add(function_key(function))
    while callers := {key for key, called in calls.items() if called & changing} - changing:
        changing |= callers
    return changing


def stays(op_type: str, source: int, opset: int) -> bool:
    """Whether every node of an operator means the same, and loads, in both opsets."""
    if version_in(op_type, source) is None:
        return False
    crossed = [(op_type, version) for version in versions_between(op_type, source, opset)]
    if opset < source:
        return not crossed
    return (
        EXTENSIONS.issuperset(crossed) and UPWARD.keys().isdisjoint(crossed) and not loses_types(op_type, source, opset)
    )
