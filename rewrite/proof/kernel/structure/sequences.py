"""Sequences whose members are known: their operators are restated as operators on tensors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from onnx import NodeProto, helper

from infer.graph import SourceNode

from ...semantics import SymbolicTensor, TensorFacts
from ..pool import Pool
from ..side import Operands, Side
from .inlining import Inlined

MAX_MEMBERS = 64
OPSET = 13
"""The one that the restated nodes are written in."""


class Restated(NamedTuple):
    inlined: Inlined
    is_sequence: bool
    """The outputs of the nodes are the members of the result, and not the result itself."""


def sequence_of(pool: Pool, name: str, members: Sequence[SymbolicTensor]) -> SymbolicTensor:
    return pool.interned(("sequence", *members), SymbolicTensor(name, TensorFacts(), members=members))


def restated(node: SourceNode, side: Side, operands: Operands) -> Restated | None:
    first, second = [*operands, None, None][:2]
    if first is None or "Sequence" not in node.op_type:
        return None
    side = _restating(side)
    given = {attribute.name: attribute.i for attribute in node.attributes}
    if node.op_type == "SplitToSequence":
        split = _split(first, second, given.get("axis", 0), given.get("keepdims", 1))
        return split and Restated(Inlined(split[0], {"x": first}, split[1], side), True)
    members = operands if node.op_type == "SequenceConstruct" else first.members
    if node.op_type in ("SequenceInsert", "SequenceErase"):
        members = _edited(node, operands)
    names = {f"member {at}": tensor for at, tensor in enumerate(members or ()) if tensor}
    if not names or len({tensor.dtype for tensor in names.values()}) > 1:
        return None
    parts = list(names)
    if node.op_type in ("SequenceConstruct", "SequenceInsert", "SequenceErase"):
        return Restated(Inlined([], names, parts, side), True)
    position = _scalar(second)
    if node.op_type == "SequenceAt" and position is not None and -len(parts) <= position < len(parts):
        return Restated(Inlined([], names, [parts[position]], side), False)
    if node.op_type == "SequenceLength":
        length = helper.make_node("Constant", [], ["y"], value_int=len(parts))
        return Restated(Inlined([length], {}, ["y"], side), False)
    if node.op_type == "ConcatFromSequence" and "axis" in given:
        return Restated(Inlined(_concat(parts, given["axis"], given.get("new_axis", 0)), names, ["y"], side), False)
    return None


def _edited(node: SourceNode, operands: Operands) -> list[SymbolicTensor] | None:
    """The members after a SequenceInsert or a SequenceErase at a known position."""
    inserts = node.op_type == "SequenceInsert"
    sequence, second, third = [*operands, None, None][:3]
    item, position = (second, third) if inserts else (None, second)
    if sequence is None or (inserts and not (item and item.is_typed)):
        return None
    container: Any = sequence.facts.container
    is_empty = item and getattr(container, "items", None) == () and container.element.dtype == item.dtype
    if not (sequence.members or is_empty):
        return None
    members = list(sequence.members or ())
    last = len(members) if inserts else len(members) - 1
    index = last if position is None else _scalar(position)
    if index is None or not -len(members) <= index <= last:
        return None
    if item:
        members.insert(index, item)
    else:
        del members[index]
    return members


def stacked(tensors: Sequence[SymbolicTensor], side: Side) -> Inlined:
    names = {f"member {at}": tensor for at, tensor in enumerate(tensors)}
    return Inlined(_concat(list(names), 0, new_axis=1), names, ["y"], _restating(side))


def unstacked(tensor: SymbolicTensor, length: int, side: Side) -> Inlined:
    rows = [f"row {at}" for at in range(length)]
    nodes = [helper.make_node("Constant", [], [f"{row} place"], value_int=at) for at, row in enumerate(rows)]
    nodes += [helper.make_node("Gather", ["x", f"{row} place"], [row]) for row in rows]
    return Inlined(nodes, {"x": tensor}, rows, _restating(side))


def _restating(side: Side) -> Side:
    return replace(side, opsets={"": OPSET}, named=False)


def _scalar(tensor: SymbolicTensor | None) -> int | None:
    return int(tensor.array.item()) if tensor and tensor.array is not None and tensor.dims in ((), (1,)) else None


def _integers(name: str, values: Sequence[int]) -> NodeProto:
    return helper.make_node("Constant", [], [name], value_ints=values)


def _on_each(op_type: str, names: Sequence[str], axis: int) -> tuple[list[NodeProto], list[str]]:
    """Nodes that squeeze or unsqueeze each tensor, and their outputs."""
    outputs = [f"{op_type} {name}" for name in names]
    nodes = [helper.make_node(op_type, [name, "axes"], [output]) for name, output in zip(names, outputs)]
    return [_integers("axes", [axis]), *nodes], outputs


def _concat(parts: Sequence[str], axis: int, new_axis: int) -> list[NodeProto]:
    nodes, parts = _on_each("Unsqueeze", parts, axis) if new_axis else ([], parts)
    return [*nodes, helper.make_node("Concat", parts, ["y"], axis=axis)]


def _split(
    x: SymbolicTensor, split: SymbolicTensor | None, axis: int, keepdims: int
) -> tuple[list[NodeProto], list[str]] | None:
    """Nodes that cut a tensor named `x`, and their outputs."""
    if x.facts.dims is None or not -x.rank <= axis < x.rank:
        return None
    if split and (split.array is None or not (keepdims or split.rank)):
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
    if keepdims or split is not None:
        return nodes, parts
    squeezing, parts = _on_each("Squeeze", parts, axis)
    return [*nodes, *squeezing], parts
