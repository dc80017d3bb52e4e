"""Sequences whose members are known: their operators are restated as operators on tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from onnx import NodeProto, helper

from infer.graph import SourceNode

from ..semantics.values import Value

MAX_MEMBERS = 64
OPSET = 13
"""The one that the restated nodes are written in."""


class Restated(NamedTuple):
    """`nodes` read `names`, and `outputs` are the result's members if `is_sequence`, and else the result."""

    names: dict[str, Value]
    nodes: list[NodeProto]
    outputs: list[str]
    is_sequence: bool


def restated(node: SourceNode, operands: Sequence[Value | None]) -> Restated | None:
    first, second = [*operands, None, None][:2]
    if node.domain or first is None:
        return None
    given = {attribute.name: attribute.i for attribute in node.attributes}
    if node.op_type == "SplitToSequence":
        return _split(first, second, given.get("axis", 0), given.get("keepdims", 1))
    members = operands if node.op_type == "SequenceConstruct" else first.members
    names = {f"member {at}": value for at, value in enumerate(members or ()) if value}
    if not names or len({value.dtype for value in names.values()}) > 1:
        return None
    if node.op_type == "SequenceConstruct":
        return Restated(names, [], list(names), True)
    if node.op_type == "SequenceAt" and (position := _scalar(second)) is not None:
        return Restated(names, [], [list(names)[position]], False) if -len(names) <= position < len(names) else None
    if node.op_type == "SequenceLength":
        return Restated({}, [helper.make_node("Constant", [], ["y"], value_int=len(names))], ["y"], False)
    if node.op_type == "ConcatFromSequence" and "axis" in given:
        parts, nodes = list(names), []
        if given.get("new_axis"):
            nodes = [_integers("axes", [given["axis"]]), *_each("Unsqueeze", parts)]
            parts = [node.output[0] for node in nodes[1:]]
        return Restated(names, [*nodes, helper.make_node("Concat", parts, ["y"], axis=given["axis"])], ["y"], False)
    return None


def _scalar(value: Value | None) -> int | None:
    return int(value.array.item()) if value and value.array is not None and value.array.size == 1 else None


def _integers(name: str, values: Sequence[int]) -> NodeProto:
    return helper.make_node("Constant", [], [name], value_ints=values)


def _each(op_type: str, names: Sequence[str]) -> list[NodeProto]:
    return [helper.make_node(op_type, [name, "axes"], [f"{op_type} {name}"]) for name in names]


def _split(x: Value, split: Value | None, axis: int, keepdims: int) -> Restated | None:
    if (
        x.state.dims is None
        or not -x.rank <= axis < x.rank
        or (split and (split.array is None or not (keepdims or split.rank)))
    ):
        return None
    size, step = x.dims[axis], 1 if split is None else _scalar(split)
    if split and split.array is not None and split.rank == 1:
        lengths = split.array.tolist()
    elif isinstance(size, int) and step and 0 < size <= MAX_MEMBERS * step:
        lengths = [min(step, size - start) for start in range(0, size, step)]
    else:
        return None
    if not 0 < len(lengths) <= MAX_MEMBERS:
        return None
    parts = [f"part {at}" for at in range(len(lengths))]
    nodes = [_integers("lengths", lengths), helper.make_node("Split", ["x", "lengths"], parts, axis=axis)]
    if not keepdims and split is None:
        nodes += [_integers("axes", [axis]), *_each("Squeeze", parts)]
        parts = [node.output[0] for node in nodes[-len(parts) :]]
    return Restated({"x": x}, nodes, parts, True)
